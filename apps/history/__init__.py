"""Finding past runs and reading what they did, for the pages and the API alike."""
