"""Shared memory, and each watched page as it was last read. Start at `access.py`."""
