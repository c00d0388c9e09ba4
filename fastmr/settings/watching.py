"""Settings for history and for telling of a job's end."""
