"""Plan a job, run its tasks on an executor, and commit its output."""
