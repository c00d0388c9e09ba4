"""Delimited rows: CSV, TSV and their like."""

from contextlib import closing, suppress
from typing import Any, NamedTuple

from fastmr.core.errors import BadInput, BadRecord, locate
from fastmr.formats import dialects
from fastmr.formats.base import InputFile, Split, Workbench
from fastmr.formats.boundaries import RecordEnds
from fastmr.formats.content import bare_name
from fastmr.formats.decoded import DecodedInput
from fastmr.formats.dialects import Dialect
from fastmr.formats.row_ends import RowEnds
from fastmr.formats.rows import RowSource
from fastmr.formats.windows import Window, closed_on_error
from fastmr.settings import MAX_FIELD, Settings

_LINES_TO_JUDGE = 5


class _Top(NamedTuple):
    """What every split has to know of its file's first rows."""

    dialect: Dialect
    names: list[Any] | None
    width: int
    first_row: int
    data_start: int


class CsvInput(DecodedInput):
    """Rows as lists of str or, with `dicts`, by the header's names. Empty rows are passed over.

    `delimiter` is a comma for a name that ends in .csv, and otherwise a tab; a first line such as
    sep=; overrides it. Fields may be in `quotes` as in RFC 4180, which by default holds for every
    delimiter but a tab. With `header` or `dicts`, each file's first row names its columns;
    `skip_rows` rows before it, empty or not, are left out. Every row must have as many fields as
    its file's first, unless `ragged`.
    """

    def __init__(
        self,
        *,
        delimiter: str | None = None,
        header: bool = False,
        dicts: bool = False,
        quotes: bool | None = None,
        skip_rows: int = 0,
        ragged: bool = False,
        encoding: str | None = "utf-8",
        errors: str = "strict",
        compression: str | None = None,
    ) -> None:
        super().__init__(encoding, errors, compression)
        if delimiter is not None and (
            len(delimiter) != 1 or not delimiter.isascii() or delimiter in '\r\n"'
        ):
            raise ValueError(
                f"the delimiter must be one ASCII character other than a quote or a line end, "
                f"not {delimiter!r}"
            )
        if skip_rows < 0:
            raise ValueError(f"the number of rows to skip cannot be {skip_rows}")
        self.delimiter = delimiter
        self.header = header or dicts
        self.dicts = dicts
        self.quotes = quotes
        self.skip_rows = skip_rows
        self.ragged = ragged

    def open_source(self, split: Split, bench: Workbench) -> RowSource:
        file = split.file._replace(piece=None)
        window = self._open_window(file, bench)
        with closed_on_error(window):
            top = self._read_top(window, file, bench)
        if split.file.piece or not window.is_intact():
            window.close()
            window = self._open_window(split.file, bench)
        with closed_on_error(window):
            rows = self._rows_in(window, split, bench, top.dialect)
        rows.has_header = self.header
        rows.names = top.names
        rows.keys = _keys(top.names) if self.dicts and top.names else None
        rows.first_row, rows.data_start = top.first_row, top.data_start
        rows.has_one_column = top.width <= 1
        rows.expected_width = 0 if self.ragged else top.width
        return rows

    def _rows_in(
        self, window: Window, split: Split, bench: Workbench, dialect: Dialect
    ) -> RowSource:
        ends = self._row_ends(split.file, bench.settings, dialect)
        longest = bench.settings[MAX_FIELD]
        return self._lines_in(
            window, ends, split, bench, RowSource, dialect=dialect, longest_field=longest
        )

    def _read_top(self, window: Window, file: InputFile, bench: Workbench) -> _Top:
        head = window.read(0, dialects.HEAD_BYTES)
        self._check_start(head, file, bench.settings)
        dialect = self._dialect(file, head)
        top = self._rows_in(window, Split(file, 0, window.end), bench, dialect)
        top.skip(dialect.declared + self.skip_rows)
        below_title = top.position + 1 if dialect.declared or self.skip_rows else 0
        if not self.header and bench.may_skip:
            # The split that holds a bad row rejects it, and a later row sets the width.
            top.on_bad_record = lambda source, error: None
        if (names := next(top, None) if self.header else top.next_cells()) is None:
            return _Top(dialect, None, 0, 0, below_title)
        first, start, place = top.cells(), top.position, top.place()

        problem = None
        is_named = self.delimiter is not None and not isinstance(self.delimiter, dialects.Assumed)
        if not (is_named or dialect.declared):
            lines = _data_lines(head, start, self.header)
            problem = dialects.other_delimiter(first, lines, dialect.delimiter)
        if self.quotes is None and not dialect.quoted and not problem:
            problem = dialects.doubtful_quotes(first if self.header else (), head[start:])
        if self.header and not problem:
            problem = self._header_problem(top, names)
        if problem:
            error = BadInput(f"{place}: {problem}")
            locate(error, "")
            raise error
        if self.header:
            return _Top(dialect, names, len(first), start, start + 1)
        return _Top(dialect, None, len(first), start, below_title)

    def _header_problem(self, top: RowSource, names: list[Any]) -> str | None:
        cells = top.cells()
        with suppress(BadRecord):
            if found := dialects.title_for_header(cells, top.next_cells):
                return found
        return dialects.repeated_name(_keys(names)) if self.dicts else None

    def _dialect(self, file: InputFile, head: bytes) -> Dialect:
        declared = dialects.declared_delimiter(head)
        by_name = "," if bare_name(file.name).endswith(".csv") else "\t"
        delimiter = declared or self.delimiter or by_name
        quoted = delimiter != "\t" if self.quotes is None else self.quotes
        return Dialect(delimiter, quoted, declared is not None)

    def _delimiters(self, settings: Settings) -> str:
        return self.delimiter or "|"  # The highest that a file is likely to declare.

    def _record_ends(self, file: InputFile, bench: Workbench) -> RecordEnds:
        with closing(self._open_window(file, bench)) as window:
            dialect = self._dialect(file, window.read(0, dialects.HEAD_BYTES))
        return self._row_ends(file, bench.settings, dialect)

    def _row_ends(self, file: InputFile, settings: Settings, dialect: Dialect) -> RecordEnds:
        if not dialect.quoted:
            return RecordEnds()
        return RowEnds(file, self._coding(file, settings), dialect.delimiter, settings[MAX_FIELD])


def _data_lines(head: bytes, first_row: int, header: bool) -> list[bytes]:
    lines = head[first_row:].splitlines()
    whole = lines[:-1] if len(head) == dialects.HEAD_BYTES else lines
    return [line for line in whole[header:] if line][:_LINES_TO_JUDGE]


def _keys(names: list[Any]) -> tuple[str | bytes, ...]:
    return tuple(name.strip() for name in names)
