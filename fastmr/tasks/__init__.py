"""One attempt at a map or reduce task, wherever it runs."""
