"""The most frequent words, as a script with a flag of its own beside fastmr's.

python examples/top_words.py books/ -o top --top 20 --memory 512M
"""

import argparse

import fastmr


def top_words(arguments):
    counts = fastmr.Job(mapper=fastmr.Words(), reducer=fastmr.Sum())
    # Under one key, but each map passes on only its own best.
    best = fastmr.Job(
        mapper=lambda pair: [(None, (pair[1], pair[0]))],
        reducer=fastmr.Top(arguments.top),
        reducers=1,
    )
    return counts.then(best)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--top", type=int, default=10, help="how many words")
    fastmr.main(top_words, parser)
