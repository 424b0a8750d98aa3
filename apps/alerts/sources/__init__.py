"""One module for each kind of alert. Each reports what it finds, and clears what has passed."""
