"""Word count in which every pair reaches the Python reducer."""

import fastmr
from bench.user_code import total, words

job = fastmr.Job(mapper=words, reducer=total)
