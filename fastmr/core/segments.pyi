from typing import BinaryIO

from fastmr.core.control import Control
from fastmr.core.errors import DamagedData
from fastmr.core.runs import Segment
from fastmr.core.streams import RecordStream

class SegmentReader(RecordStream):
    def __init__(
        self, segment: Segment, read_bytes: int, control: Control, file: BinaryIO | None = None
    ) -> None: ...

def damage(path: str, what: str) -> DamagedData: ...
def as_damage(path: str, error: OSError) -> Exception: ...
def read_range(file: BinaryIO, offset: int, size: int) -> bytes: ...
