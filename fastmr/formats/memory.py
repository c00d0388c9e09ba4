"""The formats behind Job.collect: records from an iterable, and pairs for an iterator."""

import os
from collections.abc import Iterable

from fastmr.core.control import Control
from fastmr.core.errors import locate
from fastmr.core.keys import KeyCodec
from fastmr.core.runs import Spill
from fastmr.formats.base import (
    Destination,
    InputFile,
    InputFormat,
    OutputFormat,
    Split,
    Workbench,
)
from fastmr.formats.spool import SpoolSource, SpoolWriter
from fastmr.settings import Settings

ITERABLE_NAME = "<records>"


class SpoolInput(InputFormat):
    """A spool that the caller's records were copied to. Its splits count records, not bytes."""

    def __init__(self, records: Iterable[object], path: str, keys: KeyCodec) -> None:
        writer = SpoolWriter(path, keys, Control())
        try:
            for number, record in enumerate(records):
                try:
                    writer.add(record)
                except Exception as error:
                    locate(error, f"at record {number}")
                    raise
            size = writer.finish()["BYTES_WRITTEN"]
        finally:
            writer.abandon()
        self._spill = Spill(path, size, writer.records)
        self.file = InputFile(ITERABLE_NAME, path, writer.record_bytes)

    def whole(self, file: InputFile, settings: Settings) -> Split:
        return Split(file, 0, self._spill.records)

    def open(self, split: Split, bench: Workbench) -> SpoolSource:
        return SpoolSource(self._spill, bench.keys.values, bench.control, split.start, split.length)


class SpoolOutput(OutputFormat):
    def open(self, destination: Destination, bench: Workbench) -> SpoolWriter:
        path = os.path.join(destination.directory, destination.name)
        return SpoolWriter(path, bench.keys, bench.control)


def read_spool(path: str, keys: KeyCodec) -> SpoolSource:
    return SpoolSource(Spill(path, os.path.getsize(path)), keys.values, Control())
