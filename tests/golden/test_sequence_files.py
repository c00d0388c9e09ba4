"""Hadoop's own SequenceFiles and Writables, from the folder that HADOOP_GOLDEN names."""

import hashlib
import json
import struct
from collections import Counter

import pytest

import fastmr
from fastmr.formats.sequence import SequenceFileInput, SequenceFileOutput
from fastmr.formats.sequence.java_text import as_text
from fastmr.formats.sequence.writables import Writable, full_name
from tests.formats.binary import read
from tests.golden.manifest import CASES, GOLDEN
from tests.support import files_in

WRITABLES = json.loads((GOLDEN / CASES["writables"]["expected"]).read_text())
RAW = SequenceFileInput(encoding=None)
PARSERS = {
    "Text": lambda text: text.encode("latin-1"),
    "BytesWritable": bytes.fromhex,
    "NullWritable": lambda text: None,
    "BooleanWritable": lambda text: text == "true",
    "DoubleWritable": float,
    "FloatWritable": lambda text: struct.unpack("f", struct.pack("f", float(text)))[0],
}
# Java 17 does not print these with the fewest digits.
PRINTED_OTHERWISE = ("4.9e-324", "2e23")


def cases(kind):
    chosen = [name for name in CASES if name.startswith("seq-") and CASES[name]["kind"] == kind]
    assert chosen
    return chosen


def parsed(kind, text):
    return PARSERS.get(kind, int)(text)


@pytest.mark.parametrize("kind", WRITABLES)
def test_writables(kind):
    writable = Writable(full_name(kind), encoding=None)
    for sample in WRITABLES[kind]:
        value, serialised = parsed(kind, sample["value"]), bytes.fromhex(sample["serialised"])
        assert writable.encode(value) == serialised
        assert repr(writable.decode(serialised)) == repr(value)
        if "printed" in sample and sample["value"] not in PRINTED_OTHERWISE:
            assert as_text(value, writable.name) == sample["printed"]


def block_sizes(path):
    return list(Counter(position for position, _ in read(RAW, path, placed=True)).values())


def check_like_hadoops(ours, theirs, facts):
    pairs = read(RAW, ours)
    assert repr(pairs) == repr(read(RAW, theirs))
    classes = [Writable(facts["key_class"]), Writable(facts["value_class"])]
    sides = (classes[side].encode(pair[side]) for pair in pairs for side in (0, 1))
    assert hashlib.sha256(b"".join(sides)).hexdigest() == facts["records_sha256"]

    our_bytes, their_bytes = ours.read_bytes(), theirs.read_bytes()
    start = their_bytes.index(bytes.fromhex(facts["sync"]))
    assert our_bytes[:start] == their_bytes[:start]
    if facts["compression"] == "NONE":
        marker = our_bytes[start : start + 16]
        assert our_bytes.replace(marker, bytes.fromhex(facts["sync"])) == their_bytes
    if facts["compression"] == "BLOCK":
        assert block_sizes(ours) == facts["records_per_block"]


@pytest.mark.parametrize("name", cases("job"))
def test_we_write_and_read_the_same_file(name, tmp_path):
    case = CASES[name]
    kinds = case.get("key_type", "Text"), case.get("value_type", "NullWritable")

    def pairs(line):
        key, _, value = line.partition("\t") if case["job"] == "pairs" else (line, "", "")
        yield parsed(kinds[0], key), parsed(kinds[1], value)

    job = fastmr.Job(
        mapper=pairs,
        reducers=0,
        input_format=fastmr.TextInput(encoding="latin-1"),
        output_format=SequenceFileOutput(key_class=kinds[0], value_class=kinds[1]),
    )
    settings = {name: text for name, text in case["settings"].items() if "compress" in name}
    result = job.run(GOLDEN / case["input"], tmp_path / "out", settings=settings, executor="inline")
    (facts,) = (file for file in case["files"] if file["compare"] == "records")
    assert list(files_in(tmp_path / "out")) == ["_SUCCESS", "part-m-00000"]
    theirs = GOLDEN / case["expected"] / facts["name"]
    check_like_hadoops(tmp_path / "out/part-m-00000", theirs, facts)
    assert {name: result.counters[name] for name in case["counters"]} == case["counters"]


class WholeSplit(fastmr.Mapper):
    def setup(self, context):
        self.pairs = []

    def map(self, key, value, context):
        self.pairs.append([key, value])

    def cleanup(self, context):
        yield None, self.pairs


@pytest.mark.parametrize("name", cases("read"))
def test_each_split_has_the_same_records(name):
    case = CASES[name]
    source = fastmr.Input(GOLDEN / case["input"], SequenceFileInput(encoding="latin-1"))
    job = fastmr.Job(mapper=WholeSplit, reducers=0)
    ours = [split for _, split in job.collect(source, settings=case["settings"], executor="inline")]
    theirs = json.loads((GOLDEN / case["expected"]).read_text())
    for pairs, split in zip(ours, theirs, strict=True):
        text = "".join(f"{key if value is None else value}\n" for key, value in pairs)
        assert hashlib.sha256(text.encode("latin-1")).hexdigest() == split["sha256"]
        assert (len(pairs), pairs[0], pairs[-1]) == (split["count"], split["first"], split["last"])


def test_two_jobs_joined_by_sequence_files(tmp_path):
    counting, histogram = CASES["pipeline-1-count"], CASES["pipeline-2-histogram"]
    fastmr.Job(
        mapper=lambda line: [(word, 1) for word in line.replace(b"\t", b" ").split(b" ") if word],
        reducer=fastmr.Sum(),
        reducers=3,
        input_format=fastmr.TextInput(encoding=None),
        output_format=SequenceFileOutput(key_class="Text", value_class="IntWritable"),
    ).run(GOLDEN / counting["input"], tmp_path / "counts", executor="inline")
    for facts in counting["files"][1:]:
        theirs = GOLDEN / counting["expected"] / facts["name"]
        check_like_hadoops(tmp_path / "counts" / facts["name"], theirs, facts)

    fastmr.Job(
        mapper=lambda pair: [(pair[1], 1)],
        reducer=fastmr.Sum(),
        reducers=2,
        descending=[0],
        input_format=RAW,
    ).run(tmp_path / "counts", tmp_path / "out", executor="inline")
    assert files_in(tmp_path / "out") == files_in(GOLDEN / histogram["expected"])
