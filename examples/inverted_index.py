"""For each word, the files that hold it.

fastmr run examples/inverted_index.py books/ -o index
"""

import os
import re

import fastmr


def postings(line):
    name = os.path.basename(fastmr.context().input_file)
    for word in re.findall(r"\w+", line.lower()):
        yield word, name


def once_each(word, names):
    for name in dict.fromkeys(names):
        yield word, name


def listing(word, names):
    yield word, ",".join(dict.fromkeys(names))


job = fastmr.Job(mapper=postings, combiner=once_each, reducer=listing)
