"""Who is notified of what, and when. Start at `incidents.py`."""
