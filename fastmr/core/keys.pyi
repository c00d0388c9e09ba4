from fastmr.core.values import ValueCodec

class KeyCodec:
    is_plain: bool
    values: ValueCodec
    def __init__(self, values: ValueCodec, reverse: bool = False) -> None: ...
