"""How a file of rows is delimited, and the signs at its start that it is being misread."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastmr.core.errors import shown

HEAD_BYTES = 4096

_COMMON_DELIMITERS = {b"\t": "tabs", b",": "commas", b";": "semicolons", b"|": "bars"}
# Excel writes and obeys this first line.
_DECLARATION = re.compile(
    rb'(?:\xef\xbb\xbf)?("?)sep=([^\r\n"\x80-\xff])\1[,;\t]*(?:[\r\n]|\Z)', re.I
)
# A whole field in quotes, with doubled quotes inside, is seldom anything but a program's quoting.
_QUOTED_BY_A_PROGRAM = re.compile(rb'(?<![^\t\r\n])"[^"\t\r\n]*(?:""[^"\t\r\n]*)++"(?=[\t\r\n])')
_COMMA_OUTSIDE_A_NUMBER = re.compile(rb"(?<![0-9]),|,(?![0-9])")


class Assumed(str):
    """A delimiter that follows from a format's name. It is checked as one from a suffix is."""


class Dialect(NamedTuple):
    """It is `declared` if the file's first line names the delimiter."""

    delimiter: str
    quoted: bool
    declared: bool = False

    def ragged_row(self, width: int, expected: int) -> str:
        return (
            f"this row has {width} field{'s' * (width != 1)}, but the file's first has {expected}. "
            f"Check that the delimiter is {self.delimiter!r} (--delimiter), leave out a title "
            "with --skip-rows, or allow rows of any length with --ragged"
            + ("" if self.quoted else ". If fields are in quotes, use --quotes")
        )


def declared_delimiter(head: bytes) -> str | None:
    found = _DECLARATION.match(head)
    return found[2].decode("ascii") if found else None


def other_delimiter(first: Sequence[bytes], lines: Sequence[bytes], delimiter: str) -> str | None:
    """Why a delimiter that nobody named seems wrong, for a first row and some lines of data."""
    for other, name in _COMMON_DELIMITERS.items():
        if other == delimiter.encode():
            continue
        if len(first) == 1 and other in first[0]:
            return (
                f"the first row has {name} but no {delimiter!r}. Name the delimiter with "
                "--delimiter or delimiter= or, if the row is a title, use --skip-rows"
            )
        count = b"".join(first).count(other)
        if (
            delimiter == ","
            and count
            and lines
            and all(line.count(other) == count for line in lines)
            and not any(map(_COMMA_OUTSIDE_A_NUMBER.search, lines))
        ):
            return (
                f"the first rows have {name}, and commas only between digits, where they may be "
                "decimal commas. Name the delimiter with --delimiter or delimiter="
            )
    return None


def title_for_header(
    header: Sequence[bytes], next_row: Callable[[], Sequence[bytes] | None]
) -> str | None:
    """A spreadsheet pads a title with empty cells, so that it is as wide as the table."""
    first, *rest = (bool(cell.strip()) for cell in header)
    below = next_row() if first and rest and not any(rest) else None
    if below and sum(bool(cell.strip()) for cell in below) > 1:
        return (
            "only the first column of the header has a name. If this row is a title, "
            "leave it out with --skip-rows or skip_rows="
        )
    return None


def doubtful_quotes(header: Sequence[bytes], rows: bytes) -> str | None:
    """For fields between tabs. `rows` is the start of the data."""
    if any(len(name) > 1 and name[:1] == name[-1:] == b'"' for name in header):
        sign = "the header has names in quotes"
    elif found := _QUOTED_BY_A_PROGRAM.search(rows):
        sign = f"the field {shown(found[0].decode(errors='replace'))} is in quotes"
    else:
        return None
    return (
        f"{sign}, which between tabs may be plain text. Say which they are, "
        "with --quotes or quotes=True, or with --no-quotes or quotes=False"
    )


def repeated_name(names: Sequence[str | bytes]) -> str | None:
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            return (
                f"the header has {count} columns named {shown(name)}, which a dict cannot hold. "
                "Read its rows as lists, with header=True in place of dicts=True"
            )
    return None
