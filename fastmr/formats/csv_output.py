"""Pairs as rows of CSV or TSV."""

import io
import os
from collections.abc import Iterable, Sequence

from fastmr.core.errors import UnusableRecord, shown
from fastmr.formats.base import InputFile, Workbench
from fastmr.formats.content import open_content
from fastmr.formats.names import is_partition
from fastmr.formats.output import Destination
from fastmr.formats.row_writers import CsvWriter
from fastmr.formats.shapes import checked_columns
from fastmr.formats.text_output import EncodedOutput


class CsvOutput(EncodedOutput):
    """A row for each pair, quoted as in RFC 4180: the key's fields and then the value's.

    `columns` names them and fixes their order. With `header`, each part begins with their names.
    `escape_formulas` puts an apostrophe before text that a spreadsheet would evaluate.
    """

    def __init__(
        self,
        *,
        delimiter: str = ",",
        header: bool = False,
        columns: Iterable[str] | None = None,
        escape_formulas: bool = False,
        quote_all: bool = False,
        line_end: str = "\n",
        encoding: str = "utf-8",
        errors: str = "strict",
        compression: str | None = None,
    ) -> None:
        super().__init__(encoding, errors, compression)
        if not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '\r\n"':
            raise ValueError(
                "the delimiter must be one character other than a quote or a line end, "
                f"not {delimiter!r}"
            )
        if line_end not in ("\n", "\r\n"):
            raise ValueError(f"line_end is '\\n' or '\\r\\n', not {line_end!r}")
        if header not in (True, False):
            raise TypeError(f"header is True or False, not {header!r}. Names go in columns=")
        self.delimiter = delimiter
        self.header = header
        self.columns = checked_columns(columns)
        self.escape_formulas = escape_formulas
        self.quote_all = quote_all
        self.line_end = line_end
        self.suffix = ".tsv" if delimiter == "\t" else ".csv"

    def open_writer(self, destination: Destination, bench: Workbench) -> CsvWriter:
        return CsvWriter(self._open_file(destination, bench), bench.keys, self, self._unmarked)

    def reconcile(self, paths: Sequence[str], bench: Workbench) -> None:
        """Other programs take the first part's header for that of a whole directory."""
        if self.columns or not self.header or len(paths) < 2:
            return
        first: dict[tuple[str, ...], str] = {}
        for path in paths:
            directory = tuple(filter(is_partition, path.split(os.sep)))
            header = self._first_line(path, bench)
            if header and first.setdefault(directory, header) != header:
                raise UnusableRecord(
                    f"one part has the header {shown(first[directory])}, but another "
                    f"{shown(header)}. Name all the columns with columns="
                )

    def _first_line(self, path: str, bench: Workbench) -> str:
        file = InputFile(path, path, os.path.getsize(path))
        content = open_content(file, bench.settings, self.compression)
        with io.TextIOWrapper(content, self.encoding, "replace") as text:
            return text.readline().rstrip("\n")
