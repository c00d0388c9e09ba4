"""What a reducer's segments add up to, as the maps wrote them."""

from fastmr.core.runs import Segment


class Totals:
    """`before` is the records, key bytes and value bytes that go to earlier reducers."""

    def __init__(self) -> None:
        self.maps = 0
        self.size = 0
        self.records = 0
        self.before = (0, 0, 0)

    def add(self, segment: Segment) -> None:
        self.size += segment.size
        self.records += segment.records
        records, key_bytes, value_bytes = self.before
        self.before = (
            records + segment.records_before,
            key_bytes + segment.key_bytes_before,
            value_bytes + segment.value_bytes_before,
        )
