"""Merge any number of segments, in several passes when they do not all fit at once.

Stability rests on one rule: a merge joins only consecutive runs, and takes their place in the row.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from fastmr.core.collector import Collector
from fastmr.core.control import Control
from fastmr.core.merge import Merger
from fastmr.core.reductions import Copy
from fastmr.core.runs import Segment, SortOptions
from fastmr.core.segments import SegmentReader
from fastmr.core.spill import SpillWriter, read_segment
from fastmr.core.streams import RecordStream

_LARGEST_READ = 256 << 10
_READER_OVERHEAD = 1 << 10


class MergePasses:
    """Counts its `merges` to disk, and the `rewritten` records in them. A merge takes no more
    than `memory`, which may be changed between merges."""

    def __init__(self, options: SortOptions, new_path: Callable[[], str], control: Control) -> None:
        self.memory = options.merge_bytes
        self.merges = 0
        self.rewritten = 0
        self._options = options
        self._new_path = new_path
        self._control = control
        self._own_files: set[str] = set()

    def all_of(self, collector: Collector) -> AbstractContextManager[RecordStream]:
        """The records of a collector with one partition. Its spills go as they are merged."""
        in_memory = collector.sorted_in_memory()
        if in_memory is not None:
            collector.close()
            return nullcontext(in_memory)
        spills = collector.finish()
        self._own_files.update(spill.path for spill in spills)
        return self.merged(read_segment(spill, 0) for spill in spills)

    @contextmanager
    def merged(self, segments: Iterable[Segment]) -> Iterator[Merger]:
        """All the records in key order, and within a key in the order of `segments`."""
        runs = [segment for segment in segments if segment.records]
        owner = os.getpid()
        try:
            yield self._merger(self._few_enough(runs))
        finally:
            if os.getpid() == owner:  # A forked child may drop a merge that is half done.
                self.discard_all()

    def joined(self, runs: list[Segment]) -> Segment:
        """Consecutive runs as one, in a new file."""
        return self._merge_to_disk(self._few_enough(runs))

    def takes_one_pass(self, runs: list[Segment]) -> bool:
        return self._fits(len(runs), sum(map(_memory, runs)))

    def width(self, memory: int) -> int:
        """How many runs of full blocks one merge could take in this much memory."""
        each = 2 * self._options.block_bytes + _READER_OVERHEAD
        return max(2, min(self._options.fan_in, memory // each))

    def adopt(self, path: str) -> None:
        """Remove this file, which holds one run, once that is merged."""
        self._own_files.add(path)

    def discard_all(self) -> None:
        self._discard(list(self._own_files))

    def _few_enough(self, runs: list[Segment]) -> list[Segment]:
        while not self.takes_one_pass(runs):
            runs = self._one_pass(runs)
        return runs

    def _fits(self, count: int, memory: int) -> bool:
        """Any two runs fit: two copies of the largest record are outside the budget."""
        return count <= 2 or (count <= self._options.fan_in and memory <= self.memory)

    def _one_pass(self, runs: list[Segment]) -> list[Segment]:
        """Merge groups from the left, and no more than it takes for the rest to fit."""
        done: list[Segment] = []
        waiting = deque(runs)
        count, memory = len(runs), sum(map(_memory, runs))
        while len(waiting) > 1 and not self._fits(count, memory):
            group = [waiting.popleft()]
            held = largest = _memory(group[0])
            while waiting and not self._fits(count, memory):
                needed = _memory(waiting[0])
                if not self._fits(len(group) + 1, held + needed):
                    break
                group.append(waiting.popleft())
                count, memory = count - 1, memory - min(largest, needed)
                held, largest = held + needed, max(largest, needed)
            done.append(self._merge_to_disk(group))
        return [*done, *waiting]

    def _merge_to_disk(self, group: list[Segment]) -> Segment:
        with SpillWriter(self._new_path(), self._options, None, self._control) as writer:
            Copy(verbatim=True).run(self._merger(group), writer)
            writer.next_segment()
            spill = writer.finish()
        self._own_files.add(spill.path)
        self._discard(run.path for run in group)
        self.merges += 1
        self.rewritten += spill.records
        return read_segment(spill, 0)

    def _merger(self, runs: list[Segment]) -> Merger:
        spare = max(0, self.memory - sum(map(_memory, runs)))
        read_bytes = min(_LARGEST_READ, spare // (2 * len(runs) + 1))
        return Merger(SegmentReader(run, read_bytes, self._control) for run in runs)

    def _discard(self, paths: Iterable[str]) -> None:
        for path in self._own_files.intersection(paths):
            self._own_files.remove(path)
            with suppress(FileNotFoundError):
                os.unlink(path)


def _memory(run: Segment) -> int:
    """A reader holds one block as stored and once more expanded."""
    return 2 * run.largest_block + _READER_OVERHEAD
