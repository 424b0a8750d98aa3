"""The model client, the list of models, usage and prices. Start at `client.py`."""
