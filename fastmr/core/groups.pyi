from typing import Any, Self

from fastmr.core.keys import KeyCodec

class Groups:
    def __init__(self, keys: KeyCodec) -> None: ...

class Values:
    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...
