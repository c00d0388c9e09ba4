"""Hadoop's SequenceFile and MapFile. See docs/binary-formats.md."""

from fastmr.formats.sequence.header import MAGIC
from fastmr.formats.sequence.input import SequenceFileInput
from fastmr.formats.sequence.map_file import MapFileOutput
from fastmr.formats.sequence.output import SequenceFileOutput

__all__ = ["MAGIC", "MapFileOutput", "SequenceFileInput", "SequenceFileOutput"]
