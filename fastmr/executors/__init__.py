"""Places where attempts run. Each fits the scheduler's Executor protocol."""
