"""Binary records that all have one length."""

from fastmr.core.errors import BadSetting
from fastmr.formats.access import open_bytes
from fastmr.formats.base import InputFile, InputFormat, Split, Workbench
from fastmr.formats.content import checked_compression, codec_of, open_content
from fastmr.formats.fixed_records import FixedSource, partial_record
from fastmr.settings import Settings
from fastmr.settings.inputs import RECORD_LENGTH


class FixedLengthInput(InputFormat):
    """Records of `length` bytes each, as bytes. A file that ends inside one is an error.

    `length` defaults to the setting fixedlengthinputformat.record.length.
    """

    def __init__(self, length: int | None = None, *, compression: str | None = None) -> None:
        if length is not None and not (isinstance(length, int) and 0 < length < 1 << 31):
            raise ValueError(f"length must be a number of bytes from 1, not {length!r}")
        self.length = length
        self.compression = checked_compression(compression)

    def whole_split(self, file: InputFile, settings: Settings) -> Split:
        length, plain = self._length(settings), codec_of(file, self.compression) is None
        if plain and file.size % length:
            raise partial_record(file.name, file.size, length)
        return Split(file, 0, file.size, divisible=plain)

    def open_source(self, split: Split, bench: Workbench) -> FixedSource:
        length, file = self._length(bench.settings), split.file
        if codec_of(file, self.compression) is not None:
            content = open_content(file, bench.settings, self.compression)
            return FixedSource(content, file.name, length, bench.control, 0, None)
        # A record belongs to the split that it starts in.
        start, end = (-(-at // length) * length for at in (split.start, split.start + split.length))
        stored = open_bytes(file)
        stored.seek(start)
        return FixedSource(stored, file.name, length, bench.control, start, end)

    def _length(self, settings: Settings) -> int:
        length: int | None = self.length or settings[RECORD_LENGTH]
        if length is None:
            raise BadSetting(
                "fixed-length input needs its records' length: "
                f"FixedLengthInput(length), or -D {RECORD_LENGTH.name}=LENGTH"
            )
        return length
