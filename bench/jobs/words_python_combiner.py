"""Word count with a Python combiner."""

import fastmr
from bench.user_code import total, words

job = fastmr.Job(mapper=words, combiner=total, reducer=total)
