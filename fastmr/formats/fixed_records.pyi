from typing import BinaryIO

from fastmr.core.control import Control
from fastmr.core.errors import DamagedFile
from fastmr.core.streams import Source

def partial_record(name: str, size: int, length: int) -> DamagedFile: ...

class FixedSource(Source):
    def __init__(
        self, file: BinaryIO, name: str, length: int, control: Control, start: int, end: int | None
    ) -> None: ...
