from collections.abc import Callable

from fastmr.core.streams import Source

class JsonSource(Source):
    def __init__(
        self, lines: Source, deepest: int, is_only_line: Callable[[], bool] | None
    ) -> None: ...
