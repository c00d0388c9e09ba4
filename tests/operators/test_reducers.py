"""Top, Distinct, users' aggregators and the small mappers, whatever is combined where."""

import random

import pytest

import fastmr
from fastmr.testing import run_job, run_mapper
from tests.support import SORT_MB

LAYOUTS = [{}, {SORT_MB: 0.002}]
RNG = random.Random(0)
PAIRS = [(RNG.choice("abc"), (RNG.randrange(20), n)) for n in range(400)]
GROUPS = {key: [value for other, value in PAIRS if other == key] for key in "abc"}


@pytest.mark.parametrize("settings", LAYOUTS)
@pytest.mark.parametrize("smallest", [False, True])
def test_top_keeps_the_earlier_of_equals(settings, smallest):
    top = fastmr.Top(4, key=lambda value: value[0], smallest=smallest)
    output = run_job(fastmr.Job(reducer=top), PAIRS, settings=settings)
    output.expect(
        (key, value)
        for key, values in GROUPS.items()
        for value in sorted(values, key=lambda value: value[0], reverse=not smallest)[:4]
    )
    assert output.counters["REDUCE_INPUT_RECORDS"] == 12


@pytest.mark.parametrize("settings", LAYOUTS)
def test_a_mutable_start_is_not_shared_and_order_is_kept(settings):
    start = []
    gather = fastmr.Aggregator(start=start, add=list.append, merge=list.extend)
    output = run_job(fastmr.Job(reducer=gather), PAIRS, settings=settings).expect(GROUPS.items())
    assert output.counters["REDUCE_INPUT_RECORDS"] == 3
    assert start == []


def test_a_list_that_is_changed_and_emitted_again_is_captured():
    def mapper(record):
        held = []
        for n in range(3):
            held.append(n)
            yield "k", held

    job = fastmr.Job(mapper=mapper, reducer=fastmr.Top(3))
    run_job(job, [""]).expect([("k", [0, 1, 2]), ("k", [0, 1]), ("k", [0])])


def test_an_aggregator_as_a_class_in_workers():
    class Spread(fastmr.Aggregator):
        def start(self):
            return ()

        def add(self, state, value):
            return min((*state, value)), max((*state, value))

        def merge(self, earlier, later):
            return min(earlier + later), max(earlier + later)

        def finish(self, state):
            return state[1] - state[0]

    pairs = [("k", n) for n in (5, 2, 9)]
    assert list(fastmr.Job(reducer=Spread()).collect(pairs)) == [("k", 7)]
    with pytest.raises(ValueError, match="wrong as a combiner"):
        fastmr.Job(combiner=Spread())
    with pytest.raises(TypeError, match="has no merge"):
        fastmr.Aggregator(start=0, add=max)


@pytest.mark.parametrize("settings", LAYOUTS)
def test_distinct(settings):
    job = fastmr.Job(reducer=fastmr.Distinct())
    output = run_job(job, [(1.0, "x"), (1, "y"), *PAIRS], settings=settings)
    assert repr(output.pairs) == "[(1.0, None), ('a', None), ('b', None), ('c', None)]"


def test_matches_and_inverse():
    run_mapper(fastmr.Matches(r"(\d)x|y", 1), ["1x y 2x", ("k", "3x")]).expect(
        [("1", 1), ("2", 1), ("3", 1)]
    )
    run_mapper(fastmr.Inverse(), [("a", 1)]).expect([(1, "a")])
    with pytest.raises(ValueError, match="no group 2"):
        fastmr.Matches("(a)", 2)
    with pytest.raises(fastmr.JobFailed, match=r"needs \(key, value\) pairs"):
        run_mapper(fastmr.Inverse(), ["ab"])


@pytest.mark.parametrize("settings", LAYOUTS)
def test_merge_never_gets_the_state_of_no_values(settings):
    largest = fastmr.Aggregator(
        None, lambda best, new: new if best is None else max(best, new), max
    )
    output = run_job(fastmr.Job(reducer=largest), PAIRS, settings=settings)
    output.expect({key: max(values) for key, values in GROUPS.items()})


@pytest.mark.parametrize("settings", LAYOUTS)
def test_top_takes_nan_for_the_largest(settings):
    pairs = [
        ("k", value) for value in [1.0] * 50 + [float("nan")] * 99 + [0.5] + [float("nan")] * 51
    ]
    run_job(fastmr.Job(reducer=fastmr.Top(1, smallest=True)), pairs, settings=settings).expect(
        [("k", 0.5)]
    )
