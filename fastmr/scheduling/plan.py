"""How many tasks a job has, and what each map reads."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fastmr import settings
from fastmr.core.errors import BadInput
from fastmr.formats.base import Split
from fastmr.settings import Settings
from fastmr.sizes import MB

MAX_MAPS = 1_000_000

_SMALLEST_SPLIT = 1 * MB
_LARGEST_SPLIT = 512 * MB
_SLOP = 1.1  # Hadoop's: the last split of a file may be this much larger than the others.
_INPUT_FOR_TWO_REDUCERS = 16 * MB
_MOST_DEFAULT_REDUCERS = 1024
_RANGES_PER_WORKER = 4
_BYTES_PER_RANGE = 2 * MB


class MapWork(NamedTuple):
    """Sorting these gives input order."""

    file_number: int
    start: int
    feed: int
    split: Split


def default_reducers(input_bytes: int) -> int:
    """One below 16 MB, and twice as many each time the input grows fourfold. It depends on
    nothing else, so that the same input gives the same parts on any machine."""
    doublings = ((input_bytes // _INPUT_FOR_TWO_REDUCERS).bit_length() + 1) // 2
    return min(_MOST_DEFAULT_REDUCERS, 1 << doublings)


def plan_maps(files: list[tuple[int, Split]], workers: int, chosen: Settings) -> list[MapWork]:
    """`files` holds each file's feed and its whole split."""
    total = sum(whole.file.size for _, whole in files)
    size = _split_bytes(total, workers, chosen)
    if total // size > MAX_MAPS:
        raise BadInput(f"{settings.MAX_SPLIT.name}={size} would make more than {MAX_MAPS} maps")
    return [
        MapWork(number, split.start, feed, split)
        for number, (feed, whole) in enumerate(files)
        for split in cut(whole, -(-size * whole.length // max(1, whole.file.size)))
    ]


def cut(split: Split, length: int) -> Iterator[Split]:
    start, end = split.start, split.start + split.length
    while split.divisible and length > 0 and (end - start) / length > _SLOP:
        yield split._replace(start=start, length=length)
        start += length
    yield split._replace(start=start, length=end - start)


def is_small(maps: list[MapWork], reducers: int, input_bytes: int, chosen: Settings) -> bool:
    """Whether uber mode applies."""
    return bool(
        chosen[settings.UBER] is not False
        and len(maps) <= chosen[settings.UBER_MAPS]
        and reducers <= chosen[settings.UBER_REDUCERS]
        and input_bytes <= chosen[settings.UBER_BYTES]
    )


def _split_bytes(total: int, workers: int, chosen: Settings) -> int:
    """Few and equal splits, since each map fills a combine table of its own. A map that turns out
    slow gives the rest of its split back."""
    waves = max(1, math.ceil(total / (workers * _LARGEST_SPLIT)))
    even = max(_SMALLEST_SPLIT, math.ceil(total / (workers * waves)))
    size: int = max(chosen[settings.MIN_SPLIT] or 0, min(chosen[settings.MAX_SPLIT] or even, even))
    return size


def ranges_for_one_file(input_bytes: int, workers: int) -> int:
    """How many ranges to sort side by side when the parts are joined anyway."""
    return min(_RANGES_PER_WORKER * workers, 1 + input_bytes // _BYTES_PER_RANGE)
