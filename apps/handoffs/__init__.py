"""The payloads that one role passes to the next, and their contracts. Start at `contracts.py`."""
