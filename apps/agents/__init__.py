"""The agent loop, its tools and their hooks. Start at `loop.py`."""
