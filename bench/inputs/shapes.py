"""Inputs of other shapes, 250 MB each at scale 1, so that no speed rests on one kind of data.

A shape makes one chunk of lines from a random stream and the serial numbers of its rows.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count

import numpy as np
from numpy.random import Generator, default_rng

from bench.inputs.columns import decimal, join, letters, sentences, strings, take, zipf

Shape = Callable[[Generator, np.ndarray], bytes]

SIZE = 250e6
CHUNK = 20_000
# First code point and size: accented Latin, Greek, Cyrillic, Devanagari, Han and emoji.
SCRIPTS = ((0xE0, 23), (0x3B1, 25), (0x430, 32), (0x915, 36), (0x4E00, 3000), (0x1F600, 64))


@cache
def _vocabulary(size: int, shortest: int, longest: int) -> np.ndarray:
    return letters(default_rng(size), size, shortest, longest)


@cache
def _foreign_words() -> np.ndarray:
    rng = default_rng(0)
    words = [
        "".join(map(chr, row[: 2 + index % 7])).encode()
        for first, size in SCRIPTS
        for index, row in enumerate(rng.integers(first, first + size, (30_000, 8)).tolist())
    ]
    return rng.permutation(strings(words))


def _choose(rng: Generator, column: np.ndarray, n: int) -> np.ndarray:
    return column[rng.integers(0, len(column), n)]


def _scatter(serial: np.ndarray) -> np.ndarray:
    """Distinct numbers in no order: the multiplier is coprime to the modulus."""
    return serial * 2654435761 % 10**11


def _paths(rng: Generator, n: int) -> tuple[bytes, np.ndarray, bytes]:
    """The first 60 bytes of every path are the same, and dozens more are widely shared."""
    root = b"https://downloads.example.org/archive/releases/stable/files/"
    return root, _choose(rng, _vocabulary(8, 10, 60), n), b"/"


def _few_keys(rng: Generator, serial: np.ndarray) -> np.ndarray:
    return _choose(rng, _vocabulary(16, 3, 12), len(serial))


def _distinct_keys(rng: Generator, serial: np.ndarray) -> np.ndarray:
    return np.hstack([letters(rng, len(serial), 1, 8), decimal(_scatter(serial))])


def _hot_key(rng: Generator, serial: np.ndarray) -> np.ndarray:
    """One key four times in five, among 500,000 others."""
    words, n = _vocabulary(500_000, 5, 14), len(serial)
    return words[rng.integers(0, len(words), n) * (rng.random(n) < 0.2)]


def _rows(rng: Generator, *key: np.ndarray | bytes, notes: np.ndarray | None = None) -> bytes:
    """The columns of the events, so that one query serves them all: key, time, text, number."""
    n = len(key[-1])
    seconds = decimal(1_700_000_000 + rng.integers(0, 86_400, n))
    notes = letters(rng, n, 4, 20) if notes is None else notes
    numbers = decimal(rng.integers(0, 50_000, n))
    return join(*key, b"\t", seconds, b"\t", notes, b"\t", numbers, b"\n")


def prefixes(rng: Generator, serial: np.ndarray) -> bytes:
    return join(*_paths(rng, len(serial)), letters(rng, len(serial), 1, 70), b"\n")


def duplicates(rng: Generator, serial: np.ndarray) -> bytes:
    return join(_choose(rng, _vocabulary(1000, 10, 110), len(serial)), b"\n")


def ascending(rng: Generator, serial: np.ndarray) -> bytes:
    keys = serial * 1000 + rng.integers(0, 1000, len(serial))
    return join(decimal(keys, 14), b" ", letters(rng, len(serial), 10, 90), b"\n")


def descending(rng: Generator, serial: np.ndarray) -> bytes:
    return ascending(rng, 10**10 - serial)


def hot_line(rng: Generator, serial: np.ndarray) -> bytes:
    lines = letters(rng, len(serial), 20, 100)
    lines[rng.random(len(serial)) < 0.8] = np.pad(_vocabulary(1, 60, 60)[0], (0, 40))
    return join(lines, b"\n")


def numeric_field(rng: Generator, serial: np.ndarray) -> bytes:
    """name,number,text. The numbers are distinct, so that no peer pays for a stable sort."""
    n = len(serial)
    number = strings([b"", b"-"])[rng.integers(0, 2, n)], decimal(_scatter(serial) + 1)
    return join(letters(rng, n, 3, 16), b",", *number, b",", letters(rng, n, 10, 60), b"\n")


def non_ascii(rng: Generator, serial: np.ndarray) -> bytes:
    words = _foreign_words()
    return sentences(words[zipf(rng, len(serial), len(words))])


def prefixed_rows(rng: Generator, serial: np.ndarray) -> bytes:
    n = len(serial)
    return _rows(rng, *_paths(rng, n), _choose(rng, _vocabulary(50_000, 4, 40), n))


def large_values(rng: Generator, serial: np.ndarray) -> bytes:
    """Rows of 1 to 64 KB."""
    keys = _choose(rng, _vocabulary(1000, 5, 14), 100)
    return _rows(rng, keys, notes=letters(rng, len(keys), 1000, 64_000))


def _generate(shape: Shape, scale: float) -> Iterator[bytes]:
    rng = default_rng(1)
    chunks = (shape(rng, np.arange(start, start + CHUNK)) for start in count(0, CHUNK))
    return take(chunks, SIZE * scale)


_SHAPES: dict[str, Shape] = {
    "prefixes.txt": prefixes,
    "duplicates.txt": duplicates,
    "sorted.txt": ascending,
    "reversed.txt": descending,
    "hot-line.txt": hot_line,
    "fields.csv": numeric_field,
    "non-ascii.txt": non_ascii,
    "few-keys.txt": lambda rng, serial: sentences(_few_keys(rng, serial)),
    "distinct.txt": lambda rng, serial: sentences(_distinct_keys(rng, serial)),
    "hot-key.txt": lambda rng, serial: sentences(_hot_key(rng, serial)),
    "few-keys.tsv": lambda rng, serial: _rows(rng, _few_keys(rng, serial)),
    "distinct.tsv": lambda rng, serial: _rows(rng, _distinct_keys(rng, serial)),
    "hot-key.tsv": lambda rng, serial: _rows(rng, _hot_key(rng, serial)),
    "prefixes.tsv": prefixed_rows,
    "large-values.tsv": large_values,
}
GENERATORS = {name: partial(_generate, shape) for name, shape in _SHAPES.items()}
