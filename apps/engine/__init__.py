"""Triggers, the queue, and how runs end. Start at `admission.py`."""
