"""Runs, journals, conversations, labels, and the lock that puts one fleet's writes in order."""
