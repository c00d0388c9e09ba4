"""Plain text, a record to a line."""

import copy
from typing import Any, Self

from fastmr.core.errors import BadInput
from fastmr.formats.base import InputFile, InputFormat, Split, Workbench
from fastmr.formats.encodings import checked_encoding, encoded
from fastmr.formats.lines import KeyValueSource, LineSource
from fastmr.formats.pairs import is_pairs_file
from fastmr.settings import KEY_VALUE_SEPARATOR, MAX_LINE, RECORD_DELIMITER, Settings

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".snappy", ".deflate", ".lzo")


class DecodedInput(InputFormat):
    """What the formats that read lines have in common."""

    def __init__(self, encoding: str | None, errors: str) -> None:
        self.encoding = None if encoding is None else checked_encoding(encoding, errors)
        self.errors = errors
        self.is_native = self.encoding is None or (self.encoding, errors) == ("utf-8", "strict")

    def with_decoding(self, **decoding: Any) -> Self:
        """A copy with another `encoding` or `errors`."""
        changed = copy.copy(self)
        DecodedInput.__init__(
            changed, **{"encoding": self.encoding, "errors": self.errors, **decoding}
        )
        return changed

    def whole_split(self, file: InputFile, settings: Settings) -> Split:
        if file.name.lower().endswith(_COMPRESSED):
            raise BadInput(
                f"the input {file.name} is compressed, which fastmr does not read. "
                "Decompress it first, or pipe it in as the input -"
            )
        if is_pairs_file(file.path):
            raise BadInput(f"the input {file.name} is a pairs file, not text. Use PairsInput()")
        return super().whole_split(file, settings)

    def _line_options(self, settings: Settings) -> dict[str, Any]:
        return {"encoding": self.encoding, "errors": self.errors, "longest": settings[MAX_LINE]}


class TextInput(DecodedInput):
    """Lines without their ends (LF, CR LF or CR), as str, or as bytes if `encoding` is None.

    `errors` is one of Python's error handlers. `delimiter` takes the place of line ends, as the
    setting textinputformat.record.delimiter does.
    """

    def __init__(
        self,
        *,
        encoding: str | None = "utf-8",
        errors: str = "strict",
        delimiter: str | bytes | None = None,
    ) -> None:
        super().__init__(encoding, errors)
        if delimiter is not None and not delimiter:
            raise ValueError("the delimiter cannot be empty")
        self.delimiter = delimiter

    def open_source(self, split: Split, bench: Workbench) -> LineSource:
        return LineSource(split, bench.control, **self._line_options(bench.settings))

    def _line_options(self, settings: Settings) -> dict[str, Any]:
        delimiter = self.delimiter or settings[RECORD_DELIMITER] or b""
        if isinstance(delimiter, str):
            delimiter = encoded(delimiter, self.encoding, "delimiter")
        return {**super()._line_options(settings), "delimiter": delimiter}


class KeyValueTextInput(TextInput):
    """Lines as (key, value), cut at the first `separator`, by default a tab. A line without one
    is all key, and its value is empty."""

    def __init__(
        self,
        *,
        separator: str | None = None,
        encoding: str | None = "utf-8",
        errors: str = "strict",
        delimiter: str | bytes | None = None,
    ) -> None:
        super().__init__(encoding=encoding, errors=errors, delimiter=delimiter)
        if separator == "":
            raise ValueError("the separator cannot be empty")
        self.separator = separator

    def open_source(self, split: Split, bench: Workbench) -> KeyValueSource:
        separator = self.separator or bench.settings[KEY_VALUE_SEPARATOR]
        if self.encoding is None:
            separator = encoded(separator, None, "separator")
        return KeyValueSource(split, bench.control, separator, **self._line_options(bench.settings))
