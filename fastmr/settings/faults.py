"""Settings for retries, timeouts, speculation and skipping."""
