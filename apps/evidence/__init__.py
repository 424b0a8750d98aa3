"""Reading an ended run's payloads for faults that raised no error. Start at `gathering.py`."""
