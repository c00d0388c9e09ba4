"""Run a job as a user does, and read its course back from history."""

import json
import os
import warnings
from pathlib import Path
from typing import NamedTuple

import pytest

import fastmr
from tests.faults.mischief import by_remainder, listing
from tests.support import has_ended, wait_until, write

LISTING = {"mapper": by_remainder, "reducer": listing, "reducers": 2}


class Ran(NamedTuple):
    """A job that has succeeded has a `result`, and one that has failed an `error`."""

    result: fastmr.Result | None
    error: str | None
    journal: list[dict]

    @property
    def counters(self):
        return self.result.counters

    @property
    def notices(self):
        return "\n".join(event["text"] for event in self.events("notice"))

    def events(self, name, **fields):
        wanted = {"event": name, **fields}.items()
        return [event for event in self.journal if wanted <= event.items()]

    def started(self, kind):
        return len(self.events("attempt_started", kind=kind))

    def causes(self):
        return [event["cause"] for event in self.events("attempt_failed")]

    def printed(self, stream):
        return "".join(event["text"] for event in self.events("attempt_output", stream=stream))


class Runner:
    """Runs jobs from `in` to `out`."""

    def __init__(self, executor):
        self._executor = executor

    def __call__(self, job, inputs="in", output="out", **options):
        options = {"executor": self._executor, "workers": 2, "memory": "512M"} | options
        with warnings.catch_warnings(action="ignore", category=fastmr.Notice):
            result = job.run(inputs, output, **options)
        return Ran(result, None, journal_of(result.job_id))

    def failing(self, job, inputs="in", output="out", **options):
        with pytest.raises(fastmr.JobFailed) as caught:
            self(job, inputs, output, **options)
        assert options.get("overwrite") or not os.path.exists(output)
        return Ran(None, str(caught.value), journal_of(caught.value.job_id))


def listing_job(**changes):
    return fastmr.Job(**LISTING | changes)


def write_numbers(files=4, each=25, without=(), directory="in"):
    for file in range(files):
        numbers = (n for n in range(file * each, (file + 1) * each) if n not in without)
        write(f"{directory}/{file:03}.txt", "".join(f"{n}\n" for n in numbers))


def listed_numbers(numbers=range(100), without=()):
    """The lines that listing_job() gives."""
    kept = [n for n in numbers if n not in without]
    groups = {key: [str(n) for n in kept if n % 7 == key] for key in range(7)}
    return [f"{key}\t{' '.join(values)}" for key, values in groups.items() if values]


def lines_in(directory="out"):
    """Those of the parts, sorted."""
    assert Path(directory, "_SUCCESS").exists()
    parts = Path(directory).glob("part-*")
    return sorted(line for part in parts for line in part.read_text().splitlines())


def tree(directory):
    files = (path for path in sorted(Path(directory).rglob("*")) if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}


def history_of(job_id):
    (directory,) = Path(os.environ["FASTMR_HOME"], "history").glob(f"*{job_id}")
    return directory


def journal_of(job_id):
    files = sorted(history_of(job_id).glob("*.jsonl"))
    events = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    return sorted(events, key=lambda event: event.get("time", 0))


def noted(name):
    return Path(name).read_text().split() if os.path.exists(name) else []


def assert_noted_processes_end():
    pids = list(map(int, noted("pids")))
    assert pids
    wait_until(lambda: all(map(has_ended, pids)))
