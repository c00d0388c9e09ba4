"""The aggregators' rules for any Python value. fold.pyx is the same for floats and small ints."""

from collections.abc import Sequence
from typing import Any

from fastmr.core.errors import DamagedData, UnusableRecord, shown, type_name
from fastmr.core.plain import plain_number

KINDS = ("Sum", "Count", "Mean", "Min", "Max")


def addend(kind: str, value: Any) -> Any:
    """A value as it is added. NumPy's integers would wrap, and text would be joined."""
    if isinstance(value, str | bytes | bytearray | list | tuple) or not hasattr(value, "__add__"):
        hint = " Convert it with int() or float()." if isinstance(value, str | bytes) else ""
        raise UnusableRecord(
            f"{kind}() needs numbers, but got {shown(value)}, of type {type_name(value)}.{hint}"
        )
    value = plain_number(value)
    if getattr(getattr(value, "dtype", None), "kind", "") in ("b", "i", "u") and value.ndim:
        # As Python's ints if one more addition could pass 64 bits.
        small = not value.size or max(int(value.max()), -int(value.min())) < 1 << 62
        return value.astype("int64" if small else object)
    return int(value) if isinstance(value, int) else value


class ObjectFold:
    """The running totals of one key."""

    def __init__(self, kinds: Sequence[str]) -> None:
        self._kinds = kinds
        self._totals: list[Any] = [0] * len(kinds)
        self._counts = [0] * len(kinds)

    @property
    def is_empty(self) -> bool:
        return not any(self._counts)

    def add(self, value: Any) -> None:
        width = len(self._kinds)
        if width > 1 and not (isinstance(value, tuple) and len(value) == width):
            raise UnusableRecord(f"expected a tuple of {width} values, but got {shown(value)}")
        for column, item in enumerate(value if width > 1 else [value]):
            self._fold(column, item, 1)

    def add_partial(self, partial: object) -> None:
        if not (
            isinstance(partial, tuple | list)
            and len(partial) == 2 * len(self._kinds)
            and all(isinstance(count, int) and count >= 0 for count in partial[1::2])
        ):
            raise DamagedData(f"{shown(partial)} is not a total and a count for each column")
        for column in range(len(self._kinds)):
            self._fold(column, partial[2 * column], partial[2 * column + 1])

    def partial(self) -> tuple[Any, ...]:
        return tuple(part for pair in zip(self._totals, self._counts, strict=True) for part in pair)

    def result(self) -> Any:
        results = tuple(
            _result(kind, total, count)
            for kind, total, count in zip(self._kinds, self._totals, self._counts, strict=True)
        )
        return results if len(results) > 1 else results[0]

    def _fold(self, column: int, value: Any, count: int) -> None:
        kind, total, first = self._kinds[column], self._totals[column], not self._counts[column]
        self._counts[column] += count
        if kind == "Count" or not count:
            return
        try:
            if kind in ("Sum", "Mean"):
                value = addend(kind, value)
                self._totals[column] = value if first else addend(kind, total) + value
            elif first or (_less(value, total) if kind == "Min" else _less(total, value)):
                self._totals[column] = value
        except UnusableRecord:
            raise
        except TypeError as error:
            raise UnusableRecord(
                f"{kind}() cannot take {shown(value)} after {shown(total)}: {error}"
            ) from None


def _result(kind: str, total: Any, count: int) -> Any:
    if kind == "Count":
        return count
    if not count:
        return None
    return total / count if kind == "Mean" else total


def _less(a: Any, b: Any) -> bool:
    """NaN is the largest, as among keys, so that the result does not depend on the order."""
    return bool(a < b or (b != b and a == a))
