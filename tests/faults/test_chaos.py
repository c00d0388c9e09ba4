import pytest

from tests.faults.chaos import chaos


@pytest.mark.slow
def test_a_short_chaos_run(here):
    problems, tally = chaos(jobs=2, seed=1)
    assert problems == []
    assert tally.total() > 0
