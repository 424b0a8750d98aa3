from apps.backoffice.admin import contracts, fleets, organisation, prices, records, roles, tokens
from apps.backoffice.admin.site import site

__all__ = ["contracts", "fleets", "organisation", "prices", "records", "roles", "site", "tokens"]
