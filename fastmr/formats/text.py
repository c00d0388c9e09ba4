"""Plain text, a record to a line."""

import copy
import os
from typing import Any, Self

from fastmr.core.errors import BadInput
from fastmr.formats.base import (
    Destination,
    InputFile,
    InputFormat,
    OutputFormat,
    Split,
    Workbench,
)
from fastmr.formats.encodings import checked_encoding
from fastmr.formats.lines import KeyValueSource, LineSource
from fastmr.formats.pairs import is_pairs_file
from fastmr.formats.text_writer import TextWriter
from fastmr.settings import KEY_VALUE_SEPARATOR, MAX_LINE, RECORD_DELIMITER, SEPARATOR, Settings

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

    def whole(self, file: InputFile, settings: Settings) -> Split:
        if file.name.lower().endswith(_COMPRESSED):
            raise BadInput(
                f"the input {file.name} is compressed, which fastmr does not read. "
                "Decompress it first, or pipe it in as the input -"
            )
        if is_pairs_file(file.path):
            raise BadInput(f"the input {file.name} is a pairs file, not text. Use PairsInput()")
        return super().whole(file, settings)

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

    def open(self, split: Split, bench: Workbench) -> LineSource:
        return LineSource(split, bench.control, **self._line_options(bench.settings))

    def _line_options(self, settings: Settings) -> dict[str, Any]:
        delimiter = self.delimiter or settings[RECORD_DELIMITER] or b""
        if isinstance(delimiter, str):
            delimiter = _encoded(delimiter, self.encoding, "delimiter")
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

    def open(self, split: Split, bench: Workbench) -> KeyValueSource:
        separator = self.separator or bench.settings[KEY_VALUE_SEPARATOR]
        if self.encoding is None:
            separator = _encoded(separator, None, "separator")
        return KeyValueSource(split, bench.control, separator, **self._line_options(bench.settings))


class TextOutput(OutputFormat):
    """A line for each pair: the key's fields and then the value's, with nothing escaped.

    `separator` defaults to the setting mapreduce.output.textoutputformat.separator, a tab.
    """

    def __init__(
        self, *, separator: str | None = None, encoding: str = "utf-8", errors: str = "strict"
    ) -> None:
        self.separator = separator
        self.encoding = checked_encoding(encoding, errors)
        self.errors = errors
        self.is_native = self.encoding == "utf-8"

    def open(self, destination: Destination, bench: Workbench) -> TextWriter:
        separator = bench.settings[SEPARATOR] if self.separator is None else self.separator
        return TextWriter(
            os.path.join(destination.directory, destination.name),
            bench.keys,
            bench.control,
            separator=_encoded(separator, self.encoding, "separator"),
            encoding=self.encoding,
            errors=self.errors,
        )


def _encoded(text: str, encoding: str | None, role: str) -> bytes:
    try:
        return text.encode(encoding or "utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise BadInput(f"the {role} {text!r} cannot be written in {encoding}") from None
