"""Why an outcome is missing or a run failed. Start at `explain.py`."""
