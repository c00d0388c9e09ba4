"""Each peer in its fastest known form, as a program to run with `python -m`.

A module imports only what its peer needs, since start-up is part of the time.
"""

CORES = 2
MEMORY = "512M"
