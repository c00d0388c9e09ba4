"""Plain text, a line for each pair."""

import os

from fastmr.formats.base import Workbench
from fastmr.formats.encodings import checked_encoding, encoded
from fastmr.formats.output import Destination, OutputFormat
from fastmr.formats.text_writer import TextWriter
from fastmr.settings import SEPARATOR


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

    def open_writer(self, destination: Destination, bench: Workbench) -> TextWriter:
        separator = bench.settings[SEPARATOR] if self.separator is None else self.separator
        return TextWriter(
            os.path.join(destination.directory, destination.name),
            bench.keys,
            bench.control,
            separator=encoded(separator, self.encoding, "separator"),
            encoding=self.encoding,
            errors=self.errors,
        )
