"""Each user's visits, with a Python mapper and reducer."""

import fastmr
from bench.user_code import count_visits, visits

job = fastmr.Job(mapper=visits, reducer=count_visits)
