"""The journal is versioned JSON Lines, and can be read while the job runs."""

import json

import fastmr
from tests.support import write


def test_events_so_far(here, scratch):
    def reducer(key, values):
        [journal] = scratch.glob("*/journal.jsonl")
        yield from ((json.loads(line), None) for line in journal.read_text().splitlines())

    job = fastmr.Job(reducer=reducer, name="mine")
    pairs = job.collect(fastmr.Input(write("in.txt", "a\n")), executor="inline")
    events = [event for event, _ in pairs]
    assert [event["event"] for event in events] == [
        *("journal", "job_started", "stage_started"),
        *("attempt_started", "attempt_succeeded", "attempt_started"),
    ]
    assert events[0]["version"] == 1
    assert (events[1]["name"], events[1]["job_id"]) == ("mine", pairs.result.job_id)
    assert events[3]["split"] == ["in.txt", 0, 2]
