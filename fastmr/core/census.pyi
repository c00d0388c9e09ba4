from fastmr.core.keys import KeyCodec
from fastmr.core.streams import RecordStream

class Census(RecordStream):
    records: int
    def __init__(self, stream: RecordStream) -> None: ...
    def largest(self, keys: KeyCodec) -> list[tuple[str, int]]: ...
