"""Readers of a job's events: progress, history, logs and the end notification."""
