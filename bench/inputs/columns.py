"""Build lines of text with NumPy, with no Python object per line.

A column is a matrix of bytes with a row for each line. NUL is padding, which `join` drops.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.random import Generator


def join(*parts: np.ndarray | bytes) -> bytes:
    """Put columns side by side; a bytes part is repeated on every row."""
    count = next(len(part) for part in parts if isinstance(part, np.ndarray))
    columns = [
        np.tile(np.frombuffer(part, np.uint8), (count, 1)) if isinstance(part, bytes) else part
        for part in parts
    ]
    return np.hstack(columns).tobytes().translate(None, b"\0")


def decimal(numbers: np.ndarray, width: int = 1) -> np.ndarray:
    """Non-negative integers as digits, filled with zeros to at least `width`."""
    size = max(width, len(str(numbers.max())))
    column = np.empty((len(numbers), size), np.uint8)
    for place in range(size):
        rest, digit = np.divmod(numbers, 10)
        column[:, -1 - place] = (digit + ord("0")) * ((numbers > 0) | (place < width))
        numbers = rest
    return column


def letters(rng: Generator, count: int, shortest: int, longest: int) -> np.ndarray:
    """Random lower-case strings of uneven length."""
    column = rng.integers(ord("a"), ord("z") + 1, (count, longest), np.uint8)
    return column * (np.arange(longest) < rng.integers(shortest, longest + 1, (count, 1)))


def strings(items: Sequence[bytes]) -> np.ndarray:
    """The given strings as a column, to be indexed by an array of choices."""
    return np.array(items).view(np.uint8).reshape(len(items), -1)


def zipf(rng: Generator, count: int, size: int) -> np.ndarray:
    """Ranks below `size`, each about as likely as 1 / rank."""
    return (size ** rng.random(count)).astype(np.int64) - 1


def sentences(words: np.ndarray) -> bytes:
    """A column of words as lines of ten."""
    gaps = np.full((len(words), 1), ord(" "), np.uint8)
    gaps[9::10] = gaps[-1] = ord("\n")
    return join(words, gaps)


def take(chunks: Iterable[bytes], size: float) -> Iterator[bytes]:
    """The first `size` bytes of chunks of whole lines, and the rest of the last line."""
    left = max(1, round(size))
    for chunk in chunks:
        if len(chunk) >= left:
            yield chunk[: chunk.index(b"\n", left - 1) + 1]
            return
        yield chunk
        left -= len(chunk)
