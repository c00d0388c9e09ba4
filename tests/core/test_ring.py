import math
import threading
from random import Random

import pytest

import fastmr
from fastmr.core.errors import Cancelled, FastmrError, UnusableRecord
from fastmr.core.partition import Partitioner
from tests.core.harness import Core, numbered, put_all, run_python
from tests.core.samples import exactly, in_order, random_key

PATIENCE = 30  # Seconds until a test that would hang fails instead.


@pytest.mark.parametrize("percent", [0.05, 0.3, 0.5, 0.8, 1.0])
@pytest.mark.parametrize("ring_bytes", [200, 1000, 4096])
def test_records_of_any_size_wrap_around(tmp_path, ring_bytes, percent):
    core = Core(tmp_path, ring_bytes=ring_bytes, spill_percent=percent, block_bytes=256)
    random = Random(ring_bytes)
    sizes = random.choices([8, 64, ring_bytes // 3, ring_bytes + 50], [8, 8, 4, 1], k=150)
    pairs = [(random_key(random), random.randbytes(random.randrange(size))) for size in sizes]
    spills = core.spill(pairs)
    assert len(spills) > 2
    assert exactly(core.read(spills)) == exactly(in_order(pairs))


def test_records_about_as_large_as_the_ring(tmp_path):
    core = Core(tmp_path, ring_bytes=512)
    pairs = [("k", bytes([size % 256]) * n) for size in range(420, 530) for n in (size, 3)]
    assert core.read(core.spill(pairs)) == pairs


@pytest.mark.parametrize("choose", [None, lambda key, count: key % count])
def test_a_record_larger_than_the_ring_is_a_spill_of_its_own(tmp_path, choose):
    core = Core(tmp_path, ring_bytes=1024)
    pairs = [(5, "before"), (5, "x" * 100_000), (5, "after"), (3, "other")]
    spills = core.spill(pairs, partitioner=Partitioner(3), choose=choose)
    assert [spill.records for spill in spills] == [1, 1, 2]
    assert [core.read(spills, part) for part in range(3)] == [pairs[3:], [], pairs[:3]]


@pytest.mark.parametrize("percent", [0.1, 0.25, 0.5, 0.8])
def test_a_spill_starts_at_the_spill_percent(tmp_path, percent):
    core = Core(tmp_path, ring_bytes=100_000, spill_percent=percent)
    # A tag and 83 bytes, and Hadoop's 16 for each record, are a thousandth of the ring.
    spills = core.spill([(bytes(83), None)] * 2000)
    each = round(1000 * percent)
    assert len(spills) == math.ceil(2000 / each)
    assert {spill.records for spill in spills[:-1]} == {each}


def test_records_are_emitted_while_a_spill_is_in_progress(tmp_path):
    core = Core(tmp_path, ring_bytes=100_000, spill_percent=0.5)
    started, go_on, threads = threading.Event(), threading.Event(), []

    def held_path():
        threads.append(threading.current_thread())
        started.set()
        assert go_on.wait(PATIENCE)
        return core.new_path()

    pairs = [(b"%083d" % -number, None) for number in range(900)]
    with core.collector(held_path) as collector:
        try:
            put_all(collector, pairs[:500])
            assert started.wait(PATIENCE)
            put_all(collector, pairs[500:])
            assert (collector.records, collector.spills) == (900, [])
            assert threads[0].is_alive() and threads[0] is not threading.current_thread()
        finally:
            go_on.set()
        spills = collector.finish()
    assert [spill.records for spill in spills] == [500, 400]
    assert core.read(spills) == sorted(pairs)


def test_a_python_combiner_never_runs_beside_the_mapper():
    calls = []

    def mapper(count):
        for number in range(count):
            calls.append(("mapper", threading.get_ident()))
            yield number % 10, 1

    def combiner(key, values):
        calls.append(("combiner", threading.get_ident()))
        yield key, sum(values)

    job = fastmr.Job(mapper=mapper, combiner=combiner, reducer=fastmr.Sum())
    pairs = job.collect([60_000], executor="inline", settings={"mapreduce.task.io.sort.mb": 1})
    assert list(pairs) == [(key, 6000) for key in range(10)]
    roles, threads = zip(*calls, strict=True)
    assert "mapper" in roles[roles.index("combiner") :]
    assert len(set(threads)) == 1


def test_a_users_partitions_survive_wrapping(tmp_path):
    core, random = Core(tmp_path, ring_bytes=2000, spill_percent=0.6), Random(0)
    pairs = numbered("x" * random.randrange(150) for _ in range(500))
    spills = core.spill(pairs, partitioner=Partitioner(4), choose=lambda key, n: len(key) % n)
    for part in range(4):
        assert core.read(spills, part) == sorted(p for p in pairs if len(p[0]) % 4 == part)


@pytest.mark.parametrize("partition", [-1, 4, 2**70, 1.0, None, "1"])
def test_a_partition_out_of_range_is_refused(tmp_path, partition):
    with pytest.raises(UnusableRecord, match=r"'key'.*0 to 3"):
        Core(tmp_path).spill([("key", 1)], partitioner=Partitioner(4), choose=lambda *_: partition)


def test_a_failed_spill_is_not_forgotten(tmp_path):
    core = Core(tmp_path / "missing", ring_bytes=1024)
    with core.collector() as collector:
        with pytest.raises(FileNotFoundError):
            put_all(collector, numbered(range(1000)))
        for call in (lambda: collector.put(1, 1), collector.sorted_in_memory, collector.finish):
            with pytest.raises(FileNotFoundError):
                call()


def test_a_cancelled_spill_leaves_no_file(tmp_path):
    core = Core(tmp_path, ring_bytes=1024)
    core.control.cancelled = True
    with pytest.raises(Cancelled):
        core.spill(numbered(range(1000)))
    assert not list(tmp_path.glob("*.spill"))


def test_no_records_make_no_spill_and_none_may_follow(tmp_path):
    with Core(tmp_path).collector() as collector:
        assert collector.finish() == []
        with pytest.raises(FastmrError, match="after its task had ended"):
            collector.put(1, 1)


def test_closing_from_the_spilling_thread_frees_nothing_under_it(tmp_path):
    """The garbage collector may run a dropped Sorter's finalizer in any thread."""
    code = """if True:
        import sys, threading
        from tests.core.harness import Core, put_all

        core, filled = Core(sys.argv[1], ring_bytes=1_000_000), threading.Event()

        def closing_path():
            filled.wait()
            collector.close()
            return core.new_path()

        with core.collector(closing_path) as collector:
            put_all(collector, [(bytes(83), None)] * 8000)
            (thread,) = set(threading.enumerate()) - {threading.current_thread()}
            filled.set()
            thread.join()
        print("survived")
    """
    assert run_python(code, tmp_path) == "survived\n"
