"""Native records through a small ring, which spills in the background."""

import numpy
import pytest

from fastmr.core.arrays import put_arrays


@pytest.mark.parametrize("percent", [0.2, 0.5, 0.8, 1.0])
def test_ring(kit, percent):
    numbers = numpy.random.default_rng(0).integers(0, 1 << 62, kit.records)
    options = {"ring_bytes": max(4096, kit.records * 2), "spill_percent": percent, "codec": "none"}

    def work(collector):
        put_arrays(collector, numbers, numbers)
        return collector.finish()

    spills = kit.time(work, lambda: kit.collector(**options))
    assert sum(spill.records for spill in spills) == kit.records
