"""The programs of the library rows: python -m bench.library NAME INPUT OUTPUT.

Loading the items would swamp the sort, so the timed programs print their own time: that of
sorting and iterating over the result. They then sort again to write the output that is checked.
Imports are local so that the baseline of the memory row holds neither fastmr nor NumPy.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from time import perf_counter

MEMORY = "64M"


def _time(sort: Callable[[], Iterable[object]]) -> None:
    start = perf_counter()
    deque(sort(), 0)
    print(perf_counter() - start)


def _read(source: str) -> Iterator[tuple[str, int]]:
    with open(source) as file:
        for line in file:
            word, number = line.split("\t")
            yield word, int(number)


def _write(pairs: Iterable[tuple[str, int]], output: str) -> None:
    with open(output, "w") as file:
        file.writelines(f"{word}\t{number}\n" for word, number in pairs)


def builtin_sorted(source: str, output: str) -> None:
    items = list(_read(source))
    _time(lambda: sorted(items))
    _write(sorted(items), output)


def fastmr_sorted(source: str, output: str) -> None:
    from fastmr import sorted as external_sorted

    items = list(_read(source))
    _time(lambda: external_sorted(items, memory=MEMORY))
    _write(external_sorted(items, memory=MEMORY), output)


def generator_alone(source: str, output: str) -> None:
    _write(_read(source), output)


def generator_sorted(source: str, output: str) -> None:
    import fastmr

    _write(fastmr.sorted(_read(source), memory=MEMORY), output)


def sorter_batched(source: str, output: str) -> None:
    import numpy as np

    from fastmr import Sorter

    keys, values = np.fromfile(source, np.int64).reshape(-1, 2).T.copy()

    def sort() -> Iterable[tuple[np.ndarray, np.ndarray]]:
        sorter = Sorter(memory=MEMORY)
        sorter.add_batch(keys, values)
        return sorter.batches()

    _time(sort)
    with open(output, "wb") as file:
        file.writelines(np.column_stack(batch).tobytes() for batch in sort())


def sorter_singly(source: str, output: str) -> None:
    import numpy as np

    from fastmr import Sorter

    keys, values = np.fromfile(source, np.int64).reshape(-1, 2).T.tolist()

    def sort() -> Iterable[tuple[int, int]]:
        sorter = Sorter(memory=MEMORY)
        for key, value in zip(keys, values, strict=True):
            sorter.add(key, value)
        return sorter

    _time(sort)
    np.fromiter(sort(), np.dtype((np.int64, 2))).tofile(output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
