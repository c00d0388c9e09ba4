"""Plain text, a line for each pair, and what it shares with the other formats that are text."""

import codecs
import os

from fastmr.core.errors import BadSetting
from fastmr.core.files import OutputFile
from fastmr.formats.base import Workbench
from fastmr.formats.codecs import Codec, by_name
from fastmr.formats.content import UNCOMPRESSED
from fastmr.formats.output import Destination, OutputFormat
from fastmr.formats.text_writer import TextWriter
from fastmr.settings import SEPARATOR, Settings
from fastmr.settings.outputs import COMPRESS_OUTPUT, OUTPUT_CODEC

# Encodings that put a byte-order mark before whatever they encode, and the same ones without it.
_MARKED = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}


def output_codec(compression: str | None, settings: Settings) -> Codec | None:
    """The codec of a format's `compression=` or, if that is None, of Hadoop's settings."""
    if compression is None:
        return _writable(settings[OUTPUT_CODEC]) if settings[COMPRESS_OUTPUT] else None
    return None if str(compression).lower() == UNCOMPRESSED else _writable(compression)


def _writable(name: str) -> Codec:
    codec = by_name(name)
    codec.check_writes()
    return codec


class EncodedOutput(OutputFormat):
    """A format whose parts are text in an encoding, compressed as a whole or not at all."""

    suffix = ""

    def __init__(self, encoding: str, errors: str, compression: str | None) -> None:
        try:
            codecs.lookup_error(errors)
            "".encode(encoding)
        except LookupError as error:
            raise ValueError(str(error)) from None
        if compression is not None:
            output_codec(compression, Settings({}))
        name = codecs.lookup(encoding).name
        self.encoding = name
        self.errors = errors
        self.compression = compression
        self._unmarked = _MARKED.get(name, name)
        self._mark = "\ufeff".encode(self._unmarked) if name in _MARKED else b""

    def check(self, settings: Settings) -> None:
        output_codec(self.compression, settings)

    def working_bytes(self, settings: Settings) -> int:
        codec = output_codec(self.compression, settings)
        return codec.encoder_bytes if codec else 0

    def _open_file(self, destination: Destination, bench: Workbench) -> OutputFile:
        codec = output_codec(self.compression, bench.settings)
        name = destination.name + self.suffix + (codec.suffix if codec else "")
        file = OutputFile(os.path.join(destination.directory, name), bench.control, codec=codec)
        file.write(self._mark)
        return file


class TextOutput(EncodedOutput):
    """A line for each pair: the key's fields and then the value's, with nothing escaped.

    `delimiter` defaults to the setting mapreduce.output.textoutputformat.separator, a tab.
    `compression` names a codec, whose suffix the parts then get, or is "none". It defaults to
    what Hadoop's settings say.
    """

    # For `fastmr aggregate`, whose lines are rows: quote the text that would shift their columns.
    keeps_columns = False

    def __init__(
        self,
        *,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        errors: str = "strict",
        compression: str | None = None,
    ) -> None:
        super().__init__(encoding, errors, compression)
        self.delimiter = delimiter
        self.is_native = self._unmarked == "utf-8"

    def check(self, settings: Settings) -> None:
        super().check(settings)
        self._separator(settings)

    def open_writer(self, destination: Destination, bench: Workbench) -> TextWriter:
        separator = self._separator(bench.settings)
        file = self._open_file(destination, bench)
        return TextWriter(
            file,
            bench.keys,
            separator=separator,
            encoding=self._unmarked,
            errors=self.errors,
            quotes=self.keeps_columns,
        )

    def _separator(self, settings: Settings) -> bytes:
        separator: str = settings[SEPARATOR] if self.delimiter is None else self.delimiter
        try:
            return separator.encode(self._unmarked, "surrogateescape")
        except UnicodeEncodeError:
            raise BadSetting(
                f"the delimiter {separator!r} cannot be written in {self.encoding}"
            ) from None
