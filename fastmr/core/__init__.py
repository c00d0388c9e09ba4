"""Sorted, spilled and merged records. Nothing here knows of jobs."""
