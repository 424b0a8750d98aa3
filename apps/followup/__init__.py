"""What is due after a run's end: evidence, grades, deliveries and alerts. Start at `ended_runs.py`."""
