from fastmr.core.keys import KeyCodec
from fastmr.core.streams import Sink

class KeySample(Sink):
    found: list[tuple[bytes, int]]
    def __init__(self, keys: KeyCodec, group_fields: int = 0) -> None: ...
