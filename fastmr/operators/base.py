"""What the engine asks of a built-in operator. Operators are descriptions: they hold no state."""

from abc import ABC, abstractmethod

from fastmr.core.keys import KeyCodec
from fastmr.core.streams import Reduction, Sink, Source
from fastmr.formats.base import InputFormat
from fastmr.formats.text import TextInput


class NativeMapper(ABC):
    def default_format(self) -> InputFormat:
        return TextInput()

    @abstractmethod
    def map_all(self, source: Source, sink: Sink) -> None: ...


class NativeReducer(ABC):
    # Whether its results could be its own input again, as a combiner's are.
    can_combine = False

    @abstractmethod
    def reduction(self, keys: KeyCodec) -> Reduction: ...

    def own_combiner(self, keys: KeyCodec) -> Reduction | None:
        """What runs on the map side when this is the reducer and the job names no combiner."""
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
