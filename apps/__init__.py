"""The Django apps behind fleetdash. Internal: programs should use `fleetdash.extend` and the HTTP API."""
