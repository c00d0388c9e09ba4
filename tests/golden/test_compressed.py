"""Compressed text gives the records, and is split in the places, that it is in Hadoop."""

import hashlib
import json

import pytest

import fastmr
from tests.golden.manifest import CASES, GOLDEN
from tests.support import files_in

READS = [
    name
    for name, case in CASES.items()
    if name.startswith(("bz2-", "gz-", "snappy-")) and case["kind"] == "read"
]
BYTES = fastmr.TextInput(encoding=None)


class WholeSplit(fastmr.Mapper):
    def setup(self, context):
        self.records = []

    def map(self, key, value, context):
        self.records.append([key, value.decode("latin-1")])

    def cleanup(self, context):
        yield None, self.records


def digest(records):
    text = "".join(f"{line}\n" for _, line in records)
    return len(records), hashlib.sha256(text.encode("latin-1")).hexdigest()


@pytest.mark.parametrize("name", READS)
def test_each_split_has_the_same_records(name):
    case = CASES[name]
    job = fastmr.Job(mapper=WholeSplit, reducers=0, input_format=BYTES)
    source = fastmr.Input(GOLDEN / case["input"])
    ours = [split for _, split in job.collect(source, settings=case["settings"], executor="inline")]
    theirs = json.loads((GOLDEN / case["expected"]).read_text())
    if case.get("digest"):
        assert list(map(digest, ours)) == [(split["count"], split["sha256"]) for split in theirs]
        assert [ours[0][0], ours[0][-1]] == [theirs[0]["first"], theirs[0]["last"]]
    else:
        assert ours == [split["records"] for split in theirs]


def total(key, values):
    yield key, sum(values)


def test_a_job_on_split_bzip2(tmp_path):
    case = CASES["bz2-wordcount"]
    job = fastmr.Job(
        mapper=lambda line: [(line, 1)], combiner=total, reducer=total, input_format=BYTES
    )
    output = tmp_path / "out"
    result = job.run(GOLDEN / case["input"], output, settings=case["settings"], executor="inline")
    assert files_in(output) == files_in(GOLDEN / case["expected"])
    expected = case["counters"] | case["counters_one_spill"]
    expected = {name: amount for name, amount in expected.items() if not name.endswith("_BYTES")}
    assert {name: result.counters[name] for name in expected} == expected
