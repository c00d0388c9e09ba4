"""Find columns by name, and read the numbers that the native parser leaves to Python."""

import re
from collections.abc import Sequence

from fastmr.core.errors import BadInput, shown

_WHOLE = re.compile(r"[+-]?[0-9]{1,4000}")
_REAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


class NameOrNumber(str):
    """A column given as digits on the command line, where a header may also have it as a name."""


def _text(cell: str | bytes) -> str:
    return cell if isinstance(cell, str) else cell.decode("utf-8", "surrogateescape")


def _loosely(name: str) -> str:
    return " ".join(name.split()).casefold()


def column_index(column: int | str, header: Sequence[str | bytes] | None) -> int:
    """An exact name wins over one that differs only in letter case and spaces."""
    if isinstance(column, int):
        return column
    if header is None:
        raise BadInput(f"the column {column!r} can be found by name only with --header")
    names = [_text(name) for name in header]
    found = [i for i, name in enumerate(names) if name == column] or [
        i for i, name in enumerate(names) if _loosely(name) == _loosely(column)
    ]
    if isinstance(column, NameOrNumber):
        if found and int(column) <= len(names) and found != [int(column) - 1]:
            raise BadInput(
                f"{column} could be the column of that number or the one of that name. "
                f"Give the name {names[int(column) - 1]!r} for the one, "
                f"or {found[0] + 1} for the other"
            )
        return found[0] if found else int(column) - 1
    if len(found) == 1:
        return found[0]
    if found:
        raise BadInput(f"the header has {len(found)} columns named {column!r}. Give its number")
    raise BadInput(
        f"the header has no column {column!r}, only {', '.join(map(shown, names[:30]))}. "
        "If that row is a title, leave it out with --skip-rows; if it is cut wrongly, "
        "use --delimiter"
    )


def to_number(cell: object, index: int, *, first_row: bool) -> int | float:
    if isinstance(cell, int | float):
        return cell
    text = _text(cell).strip() if isinstance(cell, str | bytes) else ""
    if _WHOLE.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        if abs(float(text)) == float("inf"):
            raise BadInput(f"column {index + 1} is {shown(cell)}, which is too large a number")
        return float(text)
    hint = ""
    if re.search(r"[0-9][,' ][0-9]", text):
        hint = ". Numbers take a decimal point, and nothing between thousands"
    elif text.startswith('"'):
        hint = ". If fields are quoted, use --quotes"
    elif first_row and text:
        hint = ". If this row is a header, use --header"
    raise BadInput(f"column {index + 1} is {shown(cell)}, which is not a number{hint}")


def short_row(width: int, index: int) -> BadInput:
    fields = f"{width} field{'s' * (width != 1)}"
    return BadInput(f"the row has {fields}, but column {index + 1} is needed. Check --delimiter")
