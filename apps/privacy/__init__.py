"""Keeping secrets and personal data out of records and logs."""
