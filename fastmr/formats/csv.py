"""Delimited rows: CSV, TSV and their like."""

from contextlib import closing
from typing import NamedTuple

from fastmr.core.errors import BadInput, locate
from fastmr.formats.base import InputFile, Split, Workbench
from fastmr.formats.rows import RowSource
from fastmr.formats.text import DecodedInput
from fastmr.settings import Settings

_COMMON_DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
_SCAN_BYTES = 256 << 10


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool

    def ragged_row(self, width: int, expected: int) -> str:
        return (
            f"this row has {width} field{'s' * (width != 1)}, but the file's first has {expected}. "
            f"Check that the delimiter is {self.delimiter!r} (--delimiter), leave out a title "
            "with --skip-rows, or allow rows of any length with --ragged"
        )


class CsvInput(DecodedInput):
    """Rows as lists of str. Empty rows are passed over.

    `delimiter` is a comma for a name that ends in .csv, and otherwise a tab. Fields may be
    `quoted` as in RFC 4180, which by default holds for every delimiter but a tab. With `header`,
    each file's first row names its columns; `skip_rows` rows before it, empty or not, are left
    out. Every row must have as many fields as its file's first, unless `ragged`.
    """

    def __init__(
        self,
        *,
        delimiter: str | None = None,
        header: bool = False,
        quoted: bool | None = None,
        skip_rows: int = 0,
        ragged: bool = False,
        encoding: str | None = "utf-8",
        errors: str = "strict",
    ) -> None:
        super().__init__(encoding, errors)
        if delimiter is not None and (
            len(delimiter) != 1 or not delimiter.isascii() or delimiter in '\r\n"'
        ):
            raise ValueError(
                f"the delimiter must be one ASCII character other than a quote or a line end, "
                f"not {delimiter!r}"
            )
        if skip_rows < 0:
            raise ValueError(f"the number of rows to skip cannot be {skip_rows}")
        if delimiter and self.encoding and _may_end_a_character(delimiter, self.encoding):
            raise ValueError(
                f"in {self.encoding} the delimiter {delimiter!r} may also be half of a character. "
                "Convert the file to UTF-8 first"
            )
        self.delimiter = delimiter
        self.header = header
        self.quoted = quoted
        self.skip_rows = skip_rows
        self.ragged = ragged

    def whole_split(self, file: InputFile, settings: Settings) -> Split:
        """A quoted field may hold a line end, so a file with any quote is read in one piece."""
        split = super().whole_split(file, settings)
        return split._replace(divisible=not (self._dialect(file).quoted and _has_quote(file.path)))

    def open_source(self, split: Split, bench: Workbench) -> RowSource:
        dialect = self._dialect(split.file)
        options = self._line_options(bench.settings)
        start = Split(split.file, 0, split.file.size)
        with closing(RowSource(start, bench.control, dialect, **options)) as top:
            top.skip(self.skip_rows)
            first = next(top, None)
            data_start = split.file.size if first is None else top.position + self.header
        cells = [cell if isinstance(cell, str) else cell.decode("latin-1") for cell in first or []]
        if len(cells) == 1 and self.delimiter is None:
            _check_delimiter(cells[0], dialect, top.place())

        rows = RowSource(split, bench.control, dialect, **options)
        rows.has_header = self.header
        rows.names = first if self.header else None
        rows.data_start = data_start
        rows.expected_width = 0 if self.ragged else len(cells)
        return rows

    def _dialect(self, file: InputFile) -> Dialect:
        delimiter = self.delimiter or ("," if file.name.lower().endswith(".csv") else "\t")
        return Dialect(delimiter, delimiter != "\t" if self.quoted is None else self.quoted)


def _may_end_a_character(delimiter: str, encoding: str) -> bool:
    pairs = (bytes([first, ord(delimiter)]) for first in range(128, 256))
    return any(delimiter not in pair.decode(encoding, "replace") for pair in pairs)


def _has_quote(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:
        return any(b'"' in block for block in iter(lambda: file.read(_SCAN_BYTES), b""))


def _check_delimiter(only_cell: str, dialect: Dialect, place: str) -> None:
    for other, name in _COMMON_DELIMITERS.items():
        if other in only_cell and other != dialect.delimiter:
            error = BadInput(
                f"{place}: the first row has {name} but no {dialect.delimiter!r}. Name the "
                "delimiter with --delimiter or, if the row is a title, use --skip-rows"
            )
            locate(error, "")
            raise error
