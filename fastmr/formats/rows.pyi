from collections.abc import Sequence
from typing import Any

from fastmr.core.control import Control
from fastmr.formats.base import Split
from fastmr.formats.csv import Dialect
from fastmr.formats.lines import LineSource

class RowSource(LineSource):
    names: Sequence[str | bytes] | None
    has_header: bool
    expected_width: int
    data_start: int
    def __init__(
        self, split: Split, control: Control, dialect: Dialect, **options: Any
    ) -> None: ...
    def skip(self, rows: int) -> None: ...
