from typing import Any

from fastmr.core.keys import KeyCodec
from fastmr.core.streams import Reduction, Sink
from fastmr.tasks.context import Context

def map_all(code: Any, context: Context, sink: Sink) -> tuple[int, int, float] | None: ...

class PythonReduction(Reduction):
    def __init__(self, code: Any, context: Context, keys: KeyCodec, *, combining: bool) -> None: ...
