"""The job-level tests run a second time, with their jobs sent to a Dask cluster.

`pytest -m dask` runs them all. Each job starts processes there, so most are marked slow.
"""

from collections import defaultdict
from fnmatch import fnmatch

import pytest

from fastmr.driver import Run
from tests.support import MAX_SPLIT

# Speculation is on by default there, and on a busy machine it would add attempts by chance.
NO_TWINS = {"mapreduce.map.speculative": False, "mapreduce.reduce.speculative": False}
# With these a small file is one map with one attempt.
STEADY = NO_TWINS | {MAX_SPLIT: 1 << 20}

# Patterns of module::function, from the directory of the tests.
REPEATED = [
    "test_cache.py::*",
    "test_counters.py::*",
    "test_job.py::*",
    "test_key_hazards.py::*",
    "test_one_answer.py::*",
    "test_order.py::*",
    "test_pipelines.py::*",
    "test_skew.py::*",
    "faults/test_damage.py::*",
    "faults/test_limits.py::*",
    "faults/test_observing.py::*",
    "faults/test_retries.py::*",
    "faults/test_skipping.py::*",
    "faults/test_speculation.py::*",
    "formats/test_custom.py::*",
    "operators/test_joins.py::*",
    "stores/test_jobs.py::*",
    "streaming/test_streaming.py::*",
    "tasks/*",
]
QUICK = []
# What these assert holds only on one machine.
LOCAL = [
    "faults/test_damage.py::test_a_group_is_not_skipped_by_its_number_*",
]


def repeat_on_dask(metafunc):
    name = metafunc.definition.nodeid.removeprefix("tests/")

    def is_among(patterns):
        return any(fnmatch(name, pattern) for pattern in patterns)

    if is_among(REPEATED) and not is_among(LOCAL):
        marks = [pytest.mark.dask, *([] if is_among(QUICK) else [pytest.mark.slow])]
        both = [
            pytest.param(False, id=pytest.HIDDEN_PARAM),
            pytest.param(True, id="dask", marks=marks),
        ]
        metafunc.parametrize("_on_dask", both, indirect=True)


def thinned(items):
    """Of a test's cases on Dask, only the first and the last stay."""
    cases = defaultdict(list)
    for item in filter(is_on_dask, items):
        cases[item.function].append(item)
    spared = {item for of_one in cases.values() for item in of_one[1:-1]}
    return [item for item in items if item not in spared]


def is_on_dask(item):
    return item.get_closest_marker("dask") is not None


def send_jobs_to(address, monkeypatch):
    """Whichever executor they ask for."""
    begin = Run.__init__

    def begin_on_dask(self, name, given, resources, *more, **named):
        given = NO_TWINS | given if isinstance(given, dict) else given or NO_TWINS
        begin(self, name, given, resources._replace(executor=address), *more, **named)

    monkeypatch.setattr(Run, "__init__", begin_on_dask)
