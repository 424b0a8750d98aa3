"""The fleet file, versions, tokens and permissions. Start at `spec.py` and `definitions.py`."""
