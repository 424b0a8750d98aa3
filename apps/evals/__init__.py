"""Checks, model judges, ratings, scores, and trials of a draft. Start at `grading.py`."""
