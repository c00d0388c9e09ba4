from collections.abc import Sequence

from fastmr.core.streams import Sink

class Partitioner:
    count: int
    def __init__(self, count: int) -> None: ...

class RangePartitioner(Partitioner):
    def __init__(self, bounds: Sequence[bytes]) -> None: ...

class KeySample(Sink):
    found: list[bytes]
