"""Starting replays, comparing them with their originals, and chains that are kept as tests.

Start at `replays.py`. The agent loop reads the record through `apps.agents.recording`.
"""
