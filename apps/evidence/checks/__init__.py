"""Each check reads one run's work, and notes in its evidence what it saw."""
