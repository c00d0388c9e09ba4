from fastmr.core.control import Control
from fastmr.core.streams import Source
from fastmr.formats.base import Split

KERNELS: str

class LineSource(Source):
    def __init__(
        self,
        split: Split,
        control: Control,
        *,
        delimiter: bytes,
        encoding: str | None,
        errors: str,
        longest: int,
        keep_mark: bool = False,
    ) -> None: ...

class KeyValueSource(LineSource):
    def __init__(
        self, split: Split, control: Control, separator: str | bytes, **options: object
    ) -> None: ...
