"""Spill blocks from a ring to the page cache and back, checksums included."""

import pytest

from fastmr.core.codec import CODEC_NAMES
from fastmr.core.reductions import Copy
from fastmr.core.spill import SegmentReader, SpillWriter, checksum, read_segment

every_codec = pytest.mark.parametrize("codec", CODEC_NAMES)
every_shape = pytest.mark.parametrize("shape", ["random", "words", "long-prefixes"])


@every_codec
@every_shape
def test_write(kit, benchmark, codec, shape):
    options = kit.options(codec=codec, only_if_it_pays=False)

    def work(run):
        with SpillWriter(kit.new_path(), options, kit.keys, kit.control) as writer:
            Copy(verbatim=True).run(run, writer)
            writer.next_segment()
            return writer.finish()

    spill = kit.time(work, lambda: kit.collector(kit.pairs(shape)).sorted_in_memory())
    benchmark.extra_info["stored_bytes"] = spill.size
    assert spill.records == kit.records


@every_codec
@every_shape
def test_read(kit, codec, shape):
    (spill,) = kit.spills(kit.pairs(shape), codec=codec, only_if_it_pays=False)

    def work(collector):
        copy = Copy(verbatim=True)
        copy.run(SegmentReader(read_segment(spill, 0), 256 << 10, kit.control), collector)
        return copy.records

    assert kit.time(work, kit.collector) == kit.records


def test_checksum(kit):
    data = bytes(range(100)) * kit.records
    assert kit.time(checksum, lambda: data) == checksum(data) != checksum(data[1:])
