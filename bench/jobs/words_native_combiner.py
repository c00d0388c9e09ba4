"""Word count with the native combiner before a Python reducer."""

import fastmr
from bench.user_code import total, words

job = fastmr.Job(mapper=words, combiner=fastmr.Sum(), reducer=total)
