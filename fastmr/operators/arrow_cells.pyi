from collections.abc import Iterable
from typing import Any

from fastmr.core.streams import Sink

MAX_VALUE_COLUMNS: int

class CellMaker:
    def __init__(self, sink: Sink) -> None: ...
    def put_buffers(self, keys: list[Any], values: list[Any]) -> bool: ...
    def put_objects(
        self, keys: Iterable[tuple[Any, ...]], values: Iterable[tuple[Any, ...]]
    ) -> None: ...
