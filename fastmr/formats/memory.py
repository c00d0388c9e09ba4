"""Spools as a job's formats: for records from an iterable, between steps, and for an iterator."""

import os
from collections.abc import Iterable

from fastmr.core.control import Control
from fastmr.core.errors import locate
from fastmr.core.keys import KeyCodec
from fastmr.formats.base import InputFile, InputFormat, Split, Workbench
from fastmr.formats.output import Destination, OutputFormat
from fastmr.formats.spool import SpoolSource, SpoolWriter, count_records
from fastmr.settings import Settings

ITERABLE_NAME = "<records>"


def spool_records(records: Iterable[object], path: str, keys: KeyCodec) -> InputFile:
    """Its size is that of the records before compression, which is what planning needs."""
    writer = SpoolWriter(path, keys, Control())
    try:
        for number, record in enumerate(records):
            try:
                writer.add(record)
            except Exception as error:
                locate(error, f"at record {number}")
                raise
        writer.finish()
    finally:
        writer.abandon()
    return InputFile(ITERABLE_NAME, path, writer.record_bytes)


class SpoolInput(InputFormat):
    """Its splits count records, not bytes."""

    def whole_split(self, file: InputFile, settings: Settings) -> Split:
        return Split(file, 0, count_records(file.path))

    def open_source(self, split: Split, bench: Workbench) -> SpoolSource:
        file, values = split.file, bench.keys.values
        name = None if file.name == ITERABLE_NAME else file.name
        return SpoolSource(file.path, values, bench.control, split.start, split.length, name=name)


class SpoolOutput(OutputFormat):
    def open_writer(self, destination: Destination, bench: Workbench) -> SpoolWriter:
        path = os.path.join(destination.directory, destination.name)
        return SpoolWriter(path, bench.keys, bench.control)
