"""Storing, reading and searching spans, and OTLP in both directions. Start at `writer.py`."""
