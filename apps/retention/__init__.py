"""Deleting old data. Start at `purge.py`."""
