from typing import Self

from fastmr.core.control import Control
from fastmr.core.keys import KeyCodec
from fastmr.core.streams import Sink

class TextWriter(Sink):
    def __init__(
        self,
        path: str | int,
        keys: KeyCodec,
        control: Control,
        *,
        separator: bytes,
        encoding: str,
        errors: str,
    ) -> None: ...
    @property
    def sink(self) -> Self: ...
    held_bytes: int
    def suspend(self) -> None: ...
    def finish(self) -> dict[str, int]: ...
    def abandon(self) -> None: ...
