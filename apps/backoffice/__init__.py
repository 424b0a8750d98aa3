"""Admin and its editors: where people change fleets, roles and who has access."""
