"""The visits job with values of a named tuple defined in the script."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import fastmr
from bench.user_code import count_gaps


class Hit(NamedTuple):
    second: int
    url: str


def hits(line: str) -> Iterator[tuple[str, Hit]]:
    user, second, url, _ = line.split("\t")
    yield user, Hit(int(second), url)


def visits(user: str, hits: Iterable[Hit]) -> Iterator[tuple[str, int]]:
    yield user, count_gaps([hit.second for hit in hits])


job = fastmr.Job(mapper=hits, reducer=visits)
