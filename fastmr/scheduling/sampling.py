"""Choose ranges of keys that share the input evenly, from a repeatable sample."""

from contextlib import closing

from fastmr.core.partition import KeySample
from fastmr.formats.base import Split, Workbench
from fastmr.operators.base import NativeMapper
from fastmr.tasks.stage import Feed

_PLACES_PER_PARTITION = 24
_FIRST_WINDOW = 256


def sample_bounds(
    files: list[tuple[Feed, Split]], partitions: int, bench: Workbench
) -> list[bytes]:
    """At most `partitions` - 1 distinct encoded keys, in order. Places are spread evenly over the
    input's bytes and each gives one key, so that ranges hold equal bytes, not equal records."""
    if partitions == 1:
        return []
    total = sum(whole.length for _, whole in files)
    stride = max(1, total // (partitions * _PLACES_PER_PARTITION))
    keys: list[bytes] = []
    passed = 0
    for feed, whole in files:
        for start in range(-passed % stride, whole.length, stride):
            keys += _key_near(feed, whole, start, stride, bench)
        passed += whole.length
    keys.sort()
    return sorted({keys[len(keys) * n // partitions] for n in range(1, partitions) if keys})


def _key_near(feed: Feed, whole: Split, start: int, reach: int, bench: Workbench) -> list[bytes]:
    assert isinstance(feed.mapper, NativeMapper)
    sample, end = KeySample(bench.keys), min(whole.length, start + reach)
    window = _FIRST_WINDOW
    while start < end and not sample.found:
        split = whole._replace(start=start, length=min(window, end - start))
        with closing(feed.format.open(split, bench)) as source:
            feed.mapper.map_all(source, sample)
        start, window = start + window, 2 * window
    return sample.found[:1]
