"""PageRank over lines of `page target`: python examples/pagerank.py links.txt ranks

Each round reads the pairs that the last one wrote, until the ranks stop changing.
Print them with `fastmr cat ranks`.
"""

import sys
import tempfile

import fastmr

DAMPING, TOLERANCE, MOST_ROUNDS = 0.85, 1e-3, 50


def link(line):
    page, target = line.split()
    yield page, target
    yield target, None


def first_rank(page, targets):
    yield page, (1.0, [target for target in targets if target is not None])


def share(pair):
    page, (rank, targets) = pair
    yield page, (rank, targets)
    for target in targets:
        yield target, rank / len(targets)


def new_rank(page, values):
    rank = 1 - DAMPING
    for value in values:
        if isinstance(value, tuple):
            old, targets = value
        else:
            rank += DAMPING * value
    fastmr.context().increment("change", abs(rank - old))
    yield page, (rank, targets)


pairs_in, pairs_out = fastmr.PairsInput(), fastmr.PairsOutput()
start = fastmr.Job(mapper=link, reducer=first_rank, output_format=pairs_out)
step = fastmr.Job(mapper=share, reducer=new_rank, input_format=pairs_in, output_format=pairs_out)
ranks = fastmr.Job(mapper=lambda pair: [(pair[0], pair[1][0])], input_format=pairs_in, reducers=0)

if __name__ == "__main__":
    links, output = sys.argv[1:]
    with tempfile.TemporaryDirectory(dir=".") as rounds:
        start.run(links, f"{rounds}/0")
        for number in range(MOST_ROUNDS):
            latest = f"{rounds}/{(number + 1) % 2}"
            counters = step.run(f"{rounds}/{number % 2}", latest, overwrite=True).counters
            if counters["change"] < TOLERANCE * counters["REDUCE_INPUT_GROUPS"]:
                break
        ranks.run(latest, output)
