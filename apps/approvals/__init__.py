"""Questions that wait for a person. Start at `inbox.py`."""
