"""Runs made from the spans of agents that run elsewhere. Start at `backlog.py` and `making.py`."""
