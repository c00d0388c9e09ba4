"""The forms of user code, and the context that it sees."""

import numpy as np
import pytest

import fastmr
from fastmr.core.errors import FastmrError
from tests.support import MAX_SPLIT, SORT_MB, collect, listed, write

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("form", [list, iter, lambda pairs: dict(pairs).items()])
def test_pairs_may_be_returned(form):
    def code(key, _=None):
        return form([(key, 1)]) if key else None

    assert collect([2, 0, 1], mapper=code, combiner=code, reducer=code) == [(1, 1), (2, 1)]


class Lines(fastmr.Mapper):
    seen = 0

    def setup(self, context):
        yield "setup", self.seen

    def map(self, key, value, context):
        self.seen += 1
        context.write(value, key)

    def cleanup(self, context):
        context.write("cleanup", self.seen)


class Framed(fastmr.Reducer):
    def setup(self, context):
        context.write("begin", None)

    def reduce(self, key, values, context):
        yield key, list(values)

    def cleanup(self, context):
        yield "end", None


@pytest.mark.parametrize(("mapper", "reducer"), [(Lines, Framed), (Lines(), Framed())])
def test_each_task_has_its_own_instance_and_hooks(mapper, reducer):
    source = fastmr.Input([write("1.txt", "b\na\n"), write("2.txt", ""), write("3.txt", "a")])
    assert collect(source, mapper=mapper, reducer=reducer) == [
        *(("begin", None), ("a", [2, 0]), ("b", [0])),
        *(("cleanup", [2, 0, 1]), ("setup", [0, 0, 0]), ("end", None)),
    ]


def test_a_reducer_with_no_keys_still_has_its_hooks_called():
    assert collect([], reducer=Framed, reducers=2) == [("begin", None), ("end", None)] * 2


def test_a_class_as_combiner():
    class Total(fastmr.Reducer):
        def reduce(self, key, values, context):
            context.write(key, sum(values))

    assert collect(["a", "b", "a"], mapper=fastmr.Words(), combiner=Total) == [("a", 2), ("b", 1)]


def test_the_context_is_the_mappers_again_after_a_combiner_has_run():
    def mapper(line):
        context = fastmr.context()
        yield "k", [context.position]
        fastmr.context().write("file", [fastmr.context().input_file])

    def joined(key, lists):
        fastmr.context().write(key, [item for items in lists for item in items])

    source = fastmr.Input(write("in.txt", "é\r\n" * 200))
    settings = {SORT_MB: 0.001, MAX_SPLIT: 333}
    pairs = collect(source, mapper=mapper, combiner=joined, reducer=joined, settings=settings)
    assert pairs == [("file", ["in.txt"] * 200), ("k", list(range(0, 800, 4)))]


def test_there_is_no_context_outside_a_task():
    collect([1], mapper=lambda _: None)
    with pytest.raises(RuntimeError, match="only inside"):
        fastmr.context()


def test_values_are_a_stream_that_never_gives_another_keys():
    kept = []

    def reducer(key, values):
        assert iter(values) is values
        kept.append(values)
        yield key, next(values)

    assert collect(range(6), mapper=lambda n: [(n % 2, n)], reducer=reducer) == [(0, 0), (1, 1)]
    with pytest.raises(FastmrError, match="as a stream"):
        next(kept[0])


def test_a_mapper_may_run_a_job_of_its_own():
    def mapper(n):
        yield "inner", collect([n, 0])
        fastmr.context().write("outer", fastmr.context().position)

    assert collect([5], mapper=mapper) == [("inner", [(0, None), (5, None)]), ("outer", 0)]


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        ("int64", "int64"),
        ("uint64", "uint64"),
        ("int8", "float32"),
        (">i4", "bool"),
        ("float64", "int16"),
        ("bool", "float64"),
        ("U5", "int64"),
        ("S5", "object"),
    ],
)
@pytest.mark.parametrize(
    "way",
    [{"reducers": 0}, {"reducer": listed, "reducers": 3}, {"reducer": fastmr.Sum()}],
    ids=["map-only", "listed", "sum"],
)
def test_a_batch_gives_what_its_pairs_give(keys, values, way):
    def arrays(seed):
        drawn = np.random.default_rng(seed).integers(-20, 20, (300, 2))
        return drawn.astype(keys)[:, 0], drawn.astype(values)[::-1, 1]

    def batched(seed):
        fastmr.context().write_batch(*arrays(seed))

    def singly(seed):
        return zip(*(array.tolist() for array in arrays(seed)), strict=True)

    ours = collect([0, 1], mapper=batched, settings={SORT_MB: 0.004}, **way)
    assert repr(ours) == repr(collect([0, 1], mapper=singly, **way))


def test_a_batch_of_unequal_lengths_is_refused():
    with pytest.raises(fastmr.JobFailed, match=r"(?s)3.*2"):
        collect([0], mapper=lambda _: fastmr.context().write_batch(np.arange(3), np.arange(2)))
