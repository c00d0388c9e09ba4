from tests.faults.chaos import chaos


def test_a_short_chaos_run(here):
    problems, tally = chaos(jobs=3, seed=1)
    assert problems == []
    assert tally.total() > 0
