"""fastmr.testing says what differs, and finds the combiners that are wrong."""

import ast
import re

import pytest

import fastmr
from fastmr.testing import check_combiner, run_job, run_mapper, run_reducer
from tests.support import words

NUMBERS = [(key, n * n / 7) for n in range(20) for key in "ab"]


def average(key, values):
    numbers = list(values)
    yield key, sum(numbers) / len(numbers)


def how_many(key, values):
    yield key, sum(1 for _ in values)


def total(key, values):
    yield key, sum(values)


def test_pairs_and_counters():
    assert (
        run_mapper(words, ["b a"]).expect([("b", 1), ("a", 1)]).counters["MAP_INPUT_RECORDS"] == 1
    )
    run_reducer(total, {"b": [0.1, 0.2], "a": [1]}).expect([("a", 1), ("b", 0.3)])
    run_job(fastmr.Job(mapper=words, reducer=total), ["b a b"]).expect({"b": 2, "a": 1})


@pytest.mark.parametrize("ordered", [True, False])
def test_a_difference_is_shown(ordered):
    with pytest.raises(AssertionError) as caught:
        run_mapper(words, ["a b"]).expect([("a", 1), ("b", 2)], ordered=ordered)
    assert str(caught.value).splitlines()[-2:] == ["-('b', 2)", "+('b', 1)"]


def test_order_counts_unless_told_otherwise():
    output = run_mapper(words, ["a b"]).expect([("b", 1), ("a", 1)], ordered=False)
    with pytest.raises(AssertionError):
        output.expect([("b", 1), ("a", 1)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "smallest"),
    [
        ({"combiner": average, "reducer": average}, 3),
        ({"combiner": how_many, "reducer": how_many}, 2),
        ({"combiner": lambda key, values: [(key.upper(), 1)], "reducer": total}, 1),
        ({"reducer": fastmr.Aggregator(0, lambda total, value: total + value, max)}, 2),
    ],
)
def test_wrong_combiners_are_caught_on_the_smallest_input(job, smallest):
    with pytest.raises(AssertionError) as caught:
        check_combiner(fastmr.Job(**job), NUMBERS)
    shown = re.search(r"shows it is (.*)", str(caught.value))[1]
    assert len(ast.literal_eval(shown)) == smallest


@pytest.mark.parametrize("job", [{"combiner": total, "reducer": total}, {"reducer": fastmr.Mean()}])
def test_right_combiners_pass(job):
    assert check_combiner(fastmr.Job(**job), NUMBERS) is None


@pytest.mark.slow
def test_a_wrong_combiner_is_caught_among_many_keys_and_in_a_later_step():
    averaging = fastmr.Job(combiner=average, reducer=average)
    with pytest.raises(AssertionError, match="changes the result"):
        check_combiner(averaging, [("a", 1), ("a", 2), ("a", 9), *((n, 1) for n in range(150))])
    counts = fastmr.Job(mapper=words, reducer=fastmr.Sum())
    one_key = fastmr.Job(mapper=lambda pair: [(0, pair[1])], reducers=0)
    with pytest.raises(AssertionError, match="changes the result"):
        check_combiner(counts.then(one_key).then(averaging), ["a " * 50, "b " * 5, "c"])


def test_named_outputs_are_kept():
    job = fastmr.Job(
        mapper=lambda line: fastmr.context().write(line, 1, output="aside"),
        outputs={"aside": fastmr.TextOutput()},
    )
    assert run_job(job, ["b", "a"]).expect([]).outputs == {"aside": [("b", 1), ("a", 1)]}
