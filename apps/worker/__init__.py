"""The processes, the Celery tasks, and the scheduler's periodic jobs. Start at `scheduler.py`."""
