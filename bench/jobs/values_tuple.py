"""The visits job with plain tuples as values: the baseline for the other value types."""

from collections.abc import Iterable, Iterator

import fastmr
from bench.user_code import count_gaps

Hit = tuple[int, str]


def hits(line: str) -> Iterator[tuple[str, Hit]]:
    user, second, url, _ = line.split("\t")
    yield user, (int(second), url)


def visits(user: str, hits: Iterable[Hit]) -> Iterator[tuple[str, int]]:
    yield user, count_gaps([hit[0] for hit in hits])


job = fastmr.Job(mapper=hits, reducer=visits)
