"""JSON Lines: a JSON value to a line."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial

from fastmr.formats.base import InputFile, Split, Workbench
from fastmr.formats.decoded import DecodedInput
from fastmr.formats.json_values import JsonSource
from fastmr.formats.output import Destination
from fastmr.formats.row_writers import JsonLinesWriter
from fastmr.formats.shapes import checked_columns
from fastmr.formats.text_output import EncodedOutput
from fastmr.settings.inputs import MAX_JSON_DEPTH


class JsonLinesInput(DecodedInput):
    """Each line's value, as json.loads gives it. Empty rows are passed over.

    A file whose only line is an array of objects is taken for a JSON document, and refused,
    unless `allow_array`.
    """

    def __init__(
        self,
        *,
        allow_array: bool = False,
        encoding: str = "utf-8",
        errors: str = "strict",
        compression: str | None = None,
    ) -> None:
        if encoding is None:
            raise ValueError("JSON is text, so it cannot be read as bytes")
        super().__init__(encoding, errors, compression)
        self.allow_array = allow_array
        self.is_native = False

    def open_source(self, split: Split, bench: Workbench) -> JsonSource:
        is_only_line = None if self.allow_array else partial(self._has_one_line, split.file, bench)
        lines = self.open_lines(split, bench)
        return JsonSource(lines, bench.settings[MAX_JSON_DEPTH], is_only_line)

    def _has_one_line(self, file: InputFile, bench: Workbench) -> bool:
        whole = self.whole_split(file._replace(piece=None), bench.settings)
        with closing(self.open_lines(whole, bench)) as lines:
            lines.on_bad_record = lambda source, error: None
            next(lines)
            return all(line.isspace() for line in lines if line)


class JsonLinesOutput(EncodedOutput):
    """An object for each pair, in UTF-8: the key's fields and then the value's.

    `columns` names them. `errors` is Python's handler for bytes that are not UTF-8.
    """

    suffix = ".jsonl"

    def __init__(
        self,
        *,
        columns: Iterable[str] | None = None,
        errors: str = "strict",
        compression: str | None = None,
    ) -> None:
        super().__init__("utf-8", errors, compression)
        self.columns = checked_columns(columns)

    def open_writer(self, destination: Destination, bench: Workbench) -> JsonLinesWriter:
        file = self._open_file(destination, bench)
        return JsonLinesWriter(file, bench.keys, self.columns, self.errors)
