"""Count each user's visits, from lines of user TAB second TAB url, by secondary sort.

fastmr run examples/visits.py hits.tsv -o visits
"""

import fastmr

IDLE_SECONDS = 1800


def hit(line):
    user, second, url = line.split("\t")[:3]
    yield (user, int(second)), url


def count_visits(group, hits):
    """The hits come in order of time, so that none has to be held."""
    visits, last = 0, None
    for (second,), _ in hits:
        visits += last is None or second - last > IDLE_SECONDS
        last = second
    yield group, visits


job = fastmr.Job(mapper=hit, reducer=count_visits, group_fields=1)
