from tests.faults.chaos import chaos


def test_a_short_chaos_run(here):
    problems, tally = chaos(jobs=2, seed=1)
    assert problems == []
    assert tally.total() > 0
