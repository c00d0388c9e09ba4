"""Word count with a Python mapper and the native sum."""

import fastmr
from bench.user_code import words

job = fastmr.Job(mapper=words, reducer=fastmr.Sum())
