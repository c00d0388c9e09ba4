from typing import Self

from fastmr.core.files import OutputFile
from fastmr.core.keys import KeyCodec
from fastmr.core.streams import Sink

class TextWriter(Sink):
    def __init__(
        self,
        file: OutputFile,
        keys: KeyCodec,
        *,
        separator: bytes,
        encoding: str,
        errors: str,
        quotes: bool = False,
    ) -> None: ...
    @property
    def sink(self) -> Self: ...
    held_bytes: int
    def suspend(self) -> None: ...
    def finish(self) -> dict[str, int]: ...
    def abandon(self) -> None: ...
