from fastmr.core.streams import Reduction

class Copy(Reduction):
    def __init__(self, verbatim: bool = False) -> None: ...

class First(Reduction):
    def __init__(self, keys_only: bool = False) -> None: ...
