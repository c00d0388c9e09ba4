"""Sum integer pairs, emitted one by one."""

from collections.abc import Iterator

import fastmr
from bench.jobs.draws import draw


def emit(line: str) -> Iterator[tuple[int, int]]:
    keys, values = draw(line)
    return zip(keys.tolist(), values.tolist(), strict=True)


job = fastmr.Job(mapper=emit, reducer=fastmr.Sum())
