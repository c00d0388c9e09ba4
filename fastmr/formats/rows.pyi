from collections.abc import Sequence
from typing import Any

from fastmr.core.control import Control
from fastmr.formats.base import Split
from fastmr.formats.dialects import Dialect
from fastmr.formats.lines import LineSource

class RowSource(LineSource):
    names: Sequence[str | bytes] | None
    keys: tuple[str | bytes, ...] | None
    has_header: bool
    has_one_column: bool
    expected_width: int
    data_start: int
    first_row: int
    def __init__(
        self,
        split: Split,
        control: Control,
        *,
        dialect: Dialect,
        longest_field: int,
        **options: Any,
    ) -> None: ...
    def cells(self) -> list[bytes]: ...
    def next_cells(self) -> list[bytes] | None: ...
    def skip(self, rows: int) -> None: ...
