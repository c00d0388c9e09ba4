"""One merge of uncompressed runs, into a ring that never fills."""

import pytest

from fastmr.core.passes import MergePasses
from fastmr.core.reductions import Copy
from fastmr.core.spill import read_segment


@pytest.mark.parametrize("runs", [2, 16, 256])
@pytest.mark.parametrize("shape", ["random", "words", "long-prefixes", "duplicates"])
def test_merge(kit, shape, runs):
    pairs = kit.pairs(shape)
    spills = [spill for n in range(runs) for spill in kit.spills(pairs[n::runs], codec="none")]
    segments = [read_segment(spill, 0) for spill in spills]

    def work(collector):
        copy = Copy(verbatim=True)
        with MergePasses(kit.options(), kit.new_path, kit.control).merged(segments) as merged:
            copy.run(merged, collector)
        return copy.records

    assert kit.time(work, kit.collector) == kit.records
