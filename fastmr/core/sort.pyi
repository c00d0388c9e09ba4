from fastmr.core.partition import Partitioner
from fastmr.core.streams import RecordStream

class SortedRun(RecordStream):
    def __init__(self, max_records: int, partitioner: Partitioner, labelled: bool) -> None: ...
