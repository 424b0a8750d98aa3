"""What was spent, and the limits on it. Start at `caps.py`."""
