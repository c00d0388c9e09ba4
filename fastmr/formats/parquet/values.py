"""Arrow's columns as Python values and as NumPy arrays."""

from typing import Any

import numpy
import pyarrow as pa

# What pyarrow raises for a value that Python has not, or for text that is not UTF-8.
UNCONVERTIBLE = (ValueError, OverflowError, KeyError, TypeError, pa.ArrowException)


def python_values(column: pa.Array) -> list[Any]:
    if getattr(column.type, "unit", None) == "ns" and not pa.types.is_time(column.type):
        return _from_nanoseconds(column)
    values: list[Any]
    if _holds_map(column.type):
        values = column.to_pylist(maps_as_pydicts="strict")
    else:
        values = column.to_pylist()
    return values


def _holds_map(kind: pa.DataType) -> bool:
    inner = (kind.field(number).type for number in range(kind.num_fields))
    return pa.types.is_map(kind) or any(map(_holds_map, inner))


def _from_nanoseconds(column: pa.Array) -> list[Any]:
    """pyarrow would give pandas' types if that is installed, and else refuse the finest values."""
    is_moment = pa.types.is_timestamp(column.type)
    coarse = pa.timestamp("us", column.type.tz) if is_moment else pa.duration("us")
    fine = numpy.datetime64 if is_moment else numpy.timedelta64
    counts = column.view(pa.int64()).to_pylist()
    values = column.cast(coarse, safe=False).to_pylist()
    return [
        fine(count, "ns") if count and count % 1000 else value
        for count, value in zip(counts, values, strict=True)
    ]


def numpy_array(column: pa.Array) -> Any:
    """Numbers, bools and moments that have nulls are masked, since NaN would change an int. Other
    types are objects."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind, types = column.type, pa.types
    is_moment = types.is_date(kind) or types.is_timestamp(kind) or types.is_duration(kind)
    if not (types.is_integer(kind) or types.is_floating(kind) or kind == pa.bool_() or is_moment):
        return numpy.fromiter(python_values(column), object, len(column))
    if not column.null_count:
        return column.to_numpy(zero_copy_only=False, writable=True)
    missing = column.is_null().to_numpy(zero_copy_only=False)
    present = column.drop_null().to_numpy(zero_copy_only=False)
    filled = numpy.zeros(len(column), present.dtype)
    filled[~missing] = present
    return numpy.ma.masked_array(filled, missing)
