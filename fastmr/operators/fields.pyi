from collections.abc import Sequence

from fastmr.core.streams import Sink, Source

MAX_VALUE_COLUMNS: int

class FieldSelector:
    def __init__(
        self,
        key_columns: Sequence[int | str],
        value_columns: Sequence[int | str | None],
        numeric: bool,
        sink: Sink,
    ) -> None: ...
    def map_all(self, source: Source) -> None: ...
