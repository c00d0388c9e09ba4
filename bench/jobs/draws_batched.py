"""Sum integer pairs, emitted as arrays."""

import fastmr
from bench.jobs.draws import draw


def emit(line: str) -> None:
    fastmr.context().write_batch(*draw(line))


job = fastmr.Job(mapper=emit, reducer=fastmr.Sum())
