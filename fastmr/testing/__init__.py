"""Test your own mappers, reducers and jobs on records in memory, in one call each.

Everything runs on the real engine, in the calling process, so a debugger can follow it.
"""

from fastmr.testing.combiners import check_combiner
from fastmr.testing.runs import Output, run_job, run_mapper, run_reducer

__all__ = ["Output", "check_combiner", "run_job", "run_mapper", "run_reducer"]
