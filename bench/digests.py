"""Digests that compare an output with its answer without holding either in memory."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from zlib import crc32

import numpy as np

BLOCK = 1 << 22


def blocks(*paths: Path) -> Iterator[bytes]:
    """The files' bytes, cut only after a newline or at the end of a file."""
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(BLOCK):
                yield block + file.readline()


def of_bytes(chunks: Iterable[bytes]) -> str:
    """Equal for the same bytes in the same order."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def of_lines(chunks: Iterable[bytes]) -> str:
    """Equal for the same lines in any order. Each chunk holds whole lines."""
    count = total = 0
    for chunk in chunks:
        lines = chunk.splitlines(keepends=True)
        hashes = np.fromiter(map(crc32, lines), np.uint64, len(lines))
        # A CRC is linear: unmixed, values swapped between two keys could cancel in the sum.
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        total = (total + int(hashes.sum())) % 2**64
        count += len(lines)
    return f"{count} lines, {total:016x}"
