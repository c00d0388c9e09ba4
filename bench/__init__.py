"""fastmr's benchmarks: `python -m bench` and `python -m bench.tuning`. See README.md."""
