"""What the engine asks of an input or output format."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

from fastmr.core.control import Control
from fastmr.core.keys import KeyCodec
from fastmr.core.streams import Sink, Source
from fastmr.settings import Settings


class InputFile(NamedTuple):
    """`name` is what the user knows it by. `path` differs where a pipe was copied to scratch."""

    name: str
    path: str
    size: int


class Split(NamedTuple):
    """A part of a file, in the format's own units: bytes, unless it says otherwise."""

    file: InputFile
    start: int
    length: int
    divisible: bool = True


class Workbench(NamedTuple):
    """What a task gives the readers and writers that it opens."""

    settings: Settings
    keys: KeyCodec
    control: Control


class InputFormat(ABC):
    # Whether native mappers can read it without the GIL.
    is_native = False

    def whole(self, file: InputFile, settings: Settings) -> Split:
        """The split that covers a file. Raise BadInput here to refuse it before the job starts."""
        return Split(file, 0, file.size)

    @abstractmethod
    def open(self, split: Split, bench: Workbench) -> Source: ...


class Destination(NamedTuple):
    """Where an attempt writes: its own directory, and the name of its part without a suffix."""

    directory: str
    name: str
    # The records, key bytes and value bytes that go to earlier reducers.
    before: tuple[int, int, int] = (0, 0, 0)


class Writer(Protocol):
    @property
    def sink(self) -> Sink: ...

    def finish(self) -> dict[str, int]:
        """Complete the output, and return the built-in counters that writing adds to."""

    @property
    def held_bytes(self) -> int: ...

    def suspend(self) -> None:
        """Write out what is held, and from now on keep no file open between writes."""

    def abandon(self) -> None:
        """Let go of everything. It is called last, also after finish()."""


class OutputFormat(ABC):
    is_native = False
    # Whether the parts end up as one file, so that their number is fastmr's to choose.
    joins_parts = False

    @abstractmethod
    def open(self, destination: Destination, bench: Workbench) -> Writer: ...
