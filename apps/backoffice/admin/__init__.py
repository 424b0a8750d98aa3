from apps.backoffice.admin import contracts, fleets, organisation, records, roles, tokens
from apps.backoffice.admin.site import site

__all__ = ["contracts", "fleets", "organisation", "records", "roles", "site", "tokens"]
