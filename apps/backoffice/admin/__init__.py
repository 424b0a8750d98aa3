from apps.backoffice.admin import audit_log, contracts, fleets, organisation, prices, records, roles, tokens
from apps.backoffice.admin.site import site

__all__ = ["audit_log", "contracts", "fleets", "organisation", "prices", "records", "roles", "site", "tokens"]
