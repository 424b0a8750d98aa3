"""Where each figure of an answer came from, and where words were lost. Start at `tracing.py`."""
