"""No engine: the word count's mapper on every core, its output thrown away."""

import os
import sys
from collections import deque
from collections.abc import Iterator
from itertools import chain
from multiprocessing import Pool

from bench.peers import CORES
from bench.user_code import words


def _blocks(source: str, start: int, stop: int) -> Iterator[list[str]]:
    """The lines that begin between `start` and `stop`."""
    with open(source, "rb") as file:
        if start:
            file.seek(start - 1)
            file.readline()
        while (left := stop - file.tell()) > 0:
            block = file.read(min(left, 1 << 20))
            if not block.endswith(b"\n"):
                block += file.readline()
            yield block.decode().splitlines()


def _drain(source: str, start: int, stop: int) -> None:
    lines = chain.from_iterable(_blocks(source, start, stop))
    deque(chain.from_iterable(map(words, lines)), 0)


def main(source: str) -> None:
    size = os.path.getsize(source)
    shares = [(source, size * i // CORES, size * (i + 1) // CORES) for i in range(CORES)]
    with Pool(CORES) as pool:
        pool.starmap(_drain, shares)


if __name__ == "__main__":
    main(sys.argv[1])
