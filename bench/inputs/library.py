"""Inputs of the library and NumPy rows."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator, default_rng

from bench.inputs.columns import decimal, join, letters

PAIRS = 5_000_000
CHUNK = 500_000


def _chunks(scale: float) -> Iterator[tuple[Generator, int]]:
    rng, total = default_rng(1), max(1, int(PAIRS * scale))
    for start in range(0, total, CHUNK):
        yield rng, min(CHUNK, total - start)


def pairs(scale: float) -> Iterator[bytes]:
    """A word and a number on each line. The short words repeat, so the number matters too."""
    for rng, n in _chunks(scale):
        yield join(letters(rng, n, 3, 16), b"\t", decimal(rng.integers(0, 10**9, n)), b"\n")


def integers(scale: float) -> Iterator[bytes]:
    """Rows of two int64, key and value. Some keys repeat, which shows an unstable sort."""
    for rng, n in _chunks(scale):
        yield rng.integers(-(10**9), 10**9, (n, 2), np.int64).tobytes()


def seeds(scale: float) -> Iterator[bytes]:
    """A seed on each line, which a mapper turns into a batch: 50 M pairs in all at scale 1."""
    for seed in range(max(1, round(1000 * scale))):
        yield b"%d\n" % seed
