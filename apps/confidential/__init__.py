"""Hiding confidential content from viewers, and recording who reads it. Start at `fields.py`."""
