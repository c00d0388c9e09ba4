"""Settings for keeping and reclaiming scratch."""
