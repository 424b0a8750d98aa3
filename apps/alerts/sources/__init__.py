"""One module for each thing that people are told about. Each reports what it finds, and clears what has passed."""
