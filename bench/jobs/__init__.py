"""Job files for `fastmr run`."""
