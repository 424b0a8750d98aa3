"""Uploaded documents, and the search that roles use. Start at `search.py`."""
