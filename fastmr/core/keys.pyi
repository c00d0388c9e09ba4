from fastmr.core.values import ValueCodec

class KeyCodec:
    values: ValueCodec
    def __init__(self, values: ValueCodec, reverse: bool = False) -> None: ...
