"""fastmr's own file format, which keeps keys and values as they are. See docs/pairs-format.md."""

import os

from fastmr.core.classes import PortableTable
from fastmr.core.control import Control
from fastmr.core.runs import FileKind
from fastmr.core.values import ValueCodec
from fastmr.formats.base import InputFile, InputFormat, Split, Workbench
from fastmr.formats.output import Destination, OutputFormat
from fastmr.formats.spool import SpoolSource, SpoolWriter, count_records
from fastmr.settings import Settings

# The first byte is no text's, in UTF-8.
PAIRS_FORMAT = FileKind("pairs file", b"\x89FMRPR", 1)


def is_pairs_file(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:
        return file.read(len(PAIRS_FORMAT.mark)) == PAIRS_FORMAT.mark


class PairsInput(InputFormat):
    """The (key, value) pairs that PairsOutput wrote. A record's position is its number.

    A record that holds anything but plain types and containers is a pickle, which can run any
    code when it is read. That is an error unless `allow_pickle`.
    """

    def __init__(self, *, allow_pickle: bool = False) -> None:
        self.allow_pickle = allow_pickle

    def whole_split(self, file: InputFile, settings: Settings) -> Split:
        return Split(file, 0, count_records(file.path, PAIRS_FORMAT))

    def open_source(self, split: Split, bench: Workbench) -> SpoolSource:
        return self.read(split, bench.control)

    def read(self, split: Split, control: Control) -> SpoolSource:
        values = ValueCodec(PortableTable(allow_pickle=self.allow_pickle))
        path, name = split.file.path, split.file.name
        return SpoolSource(
            path, values, control, split.start, split.length, kind=PAIRS_FORMAT, name=name
        )


class PairsOutput(OutputFormat):
    """Pairs of any picklable types, compressed, checksummed and splittable."""

    def open_writer(self, destination: Destination, bench: Workbench) -> SpoolWriter:
        path = os.path.join(destination.directory, destination.name)
        values = ValueCodec(PortableTable(allow_pickle=False))
        return SpoolWriter(path, bench.keys, bench.control, PAIRS_FORMAT, values)
