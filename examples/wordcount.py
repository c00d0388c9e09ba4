"""Count words: fastmr run examples/wordcount.py README.md -o counts"""

import fastmr


def words(line):
    for word in line.split():
        yield word, 1


job = fastmr.Job(mapper=words, reducer=fastmr.Sum())
