from collections.abc import Iterable

from fastmr.core.streams import RecordStream

MAX_STREAMS: int

class Merger(RecordStream):
    def __init__(self, streams: Iterable[RecordStream]) -> None: ...
