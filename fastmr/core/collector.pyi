from collections.abc import Callable
from typing import Any

from fastmr.core.control import Control
from fastmr.core.keys import KeyCodec
from fastmr.core.partition import Partitioner
from fastmr.core.runs import SortOptions, Spill
from fastmr.core.streams import RecordStream, Reduction, Sink

class Collector(Sink):
    spills: list[Spill]
    combined_records: int
    def __init__(
        self,
        options: SortOptions,
        keys: KeyCodec,
        new_path: Callable[[], str],
        control: Control,
        *,
        partitioner: Partitioner | None = None,
        choose: Callable[[Any, int], int] | None = None,
        combiner: Reduction | None = None,
    ) -> None: ...
    def finish(self) -> list[Spill]: ...
    def sorted_in_memory(self) -> RecordStream | None: ...
    def close(self) -> None: ...
