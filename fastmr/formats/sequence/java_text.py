"""Writables as Java's toString() prints them, which is what Hadoop Streaming's commands get."""

import math
from array import array
from decimal import Decimal
from typing import Any

from fastmr.formats.sequence.writables import PACKAGE


def as_text(value: Any, java_class: str) -> str | bytes:
    """Text stays as it was read. The bytes of an unknown class print as a BytesWritable's."""
    if java_class == PACKAGE + "Text" or isinstance(value, str):
        text: str | bytes = value
        return text
    if value is None:
        return "(null)"
    if isinstance(value, bytes):
        return value.hex(" ")
    if isinstance(value, float):
        return _real(value, single=java_class == PACKAGE + "FloatWritable")
    if isinstance(value, dict):
        entries = (f"{as_text(key, '')!s}={as_text(item, '')!s}" for key, item in value.items())
        return f"{{{', '.join(entries)}}}"
    return str(value).lower()


def _real(number: float, *, single: bool) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    shortest = _shortest_single(number) if single else number
    if number == 0 or 1e-3 <= abs(shortest) < 1e7:
        return repr(shortest)
    exact = Decimal(repr(shortest)).normalize()
    first, *rest = map(str, exact.as_tuple().digits)
    return f"{'-' * (number < 0)}{first}.{''.join(rest) or 0}E{exact.adjusted()}"


def _shortest_single(number: float) -> float:
    """The number of fewest digits that rounds to the same 32 bits."""
    candidates = (float(f"{number:.{places}e}") for places in range(9))
    return next(short for short in candidates if array("f", [short])[0] == number)
