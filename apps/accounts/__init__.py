"""Users, teams, the audit log, and signing in through allauth."""
