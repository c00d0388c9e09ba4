from fastmr.core.streams import Source

CONVERTING: str

class JsonSource(Source):
    def __init__(self, lines: Source, deepest: int) -> None: ...
