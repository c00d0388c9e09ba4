"""The main inputs. At scale 1: records (1 GB), text (520 MB) and events (460 MB)."""

import gzip
from collections.abc import Iterator
from itertools import count, repeat
from pathlib import Path

import numpy as np
from numpy.random import Generator, default_rng

from bench.inputs.columns import decimal, join, letters, sentences, take, zipf

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")
SEED = 1
ROWS = 10_000_000
CHUNK = 500_000


def _record_draws(rng: Generator, total: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    for start in range(0, total, CHUNK):
        n = min(CHUNK, total - start)
        yield start, rng.integers(33, 127, (n, 10), np.uint8), rng.integers(0, 16, (n, 13))


def records(scale: float) -> Iterator[bytes]:
    """100-byte lines: a random 10-byte key, then filler that compresses about 3:1."""
    alphabet = np.frombuffer(b"0123456789ABCDEF", np.uint8)
    for start, keys, filler in _record_draws(default_rng(SEED), max(1, int(ROWS * scale))):
        rows = np.full((len(keys), 100), ord("0"), np.uint8)
        rows[:, :10] = keys
        rows[:, [10, 11, 44, 45]] = ord(" ")
        serial = np.arange(start, start + len(keys))
        for digit in range(8):
            rows[:, 43 - digit] = alphabet[(serial >> 4 * digit) & 15]
        rows[:, 46:98] = np.repeat(alphabet[filler], 4, axis=1)
        rows[:, 99] = ord("\n")
        yield rows.tobytes()


def events(scale: float) -> Iterator[bytes]:
    """user, second, url, bytes. One user in five rows; a few users are very busy."""
    rng, total = default_rng(SEED), max(1, int(ROWS * scale))
    for _ in _record_draws(rng, total):  # The events continue the records' random stream.
        pass
    for start in range(0, total, CHUNK):
        n = min(CHUNK, total - start)
        users = (rng.random(n) ** 3 * (total // 5)).astype(np.int64) * 2654435761 % 10**10
        seconds = decimal(1_700_000_000 + rng.integers(0, 86_400, n))
        pages = decimal(rng.zipf(1.3, n) % 100_000)
        sizes = decimal(rng.integers(100, 50_000, n))
        url = (b"/catalog/item/", pages)
        yield join(b"u", decimal(users, 10), b"\t", seconds, b"\t", *url, b"\t", sizes, b"\n")


def gcide_text(scale: float) -> Iterator[bytes]:
    """English prose, 13 times over; ASCII only, so that every peer finds the same words."""
    drop = bytes(b for b in range(256) if b != ord("\n") and not 32 <= b < 127)
    prose = gzip.decompress(GCIDE.read_bytes()).translate(None, drop) + b"\n"
    return take(repeat(prose), 13 * len(prose) * scale)


def zipf_text(scale: float) -> Iterator[bytes]:
    """Stands in for the prose where dict-gcide is not installed."""
    rng = default_rng(SEED)
    words = letters(rng, 700_000, 2, 11)
    return take((sentences(words[zipf(rng, CHUNK, len(words))]) for _ in count()), 520e6 * scale)


def kilobyte(scale: float) -> Iterator[bytes]:
    """The same size at every scale, since it measures start-up."""
    return take([sentences(letters(default_rng(SEED), 1000, 1, 8))], 1000)
