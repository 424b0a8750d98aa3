"""Values that are stored encrypted, under a key that no backup holds."""
