"""Hadoop's own results for chains, secondary sort, key fields, aggregate and printing."""

import json
import re
from pathlib import Path

import pytest

import fastmr
from tests.golden.manifest import CASES, GOLDEN
from tests.golden.test_hadoop import BYTES, record_counters, total
from tests.support import files_in, output_of


def cases(*prefixes, without=()):
    chosen = [
        pytest.param(case, id=name)
        for name, case in CASES.items()
        if name.startswith(prefixes) and not name.startswith(without) and "advisory" not in case
    ]
    assert chosen
    return chosen


def check(job, case, output):
    source = GOLDEN / case["input"]
    result = job.run(source, output, settings=case["settings"], executor="inline")
    assert files_in(output) == files_in(GOLDEN / case["expected"])
    expected = record_counters(case["counters"])
    assert {name: result.counters[name] for name in expected} == expected
    return result


def map_only(mapper, **options):
    return fastmr.Job(mapper=mapper, reducers=0, **options)


def cut_words(line):
    return [(word, 1) for word in re.findall(rb"[^ \t]+", line)]


def test_chain(tmp_path):
    def long_words(pair):
        if len(pair[0]) >= 3:
            return [pair]
        return fastmr.context().increment("short words", group="chain")

    job = map_only(cut_words, input_format=BYTES).then(map_only(lambda p: [(p[0].lower(), p[1])]))
    job = job.then(fastmr.Job(mapper=long_words, reducer=total))
    job = job.then(map_only(lambda pair: [pair] * (pair[1] >= 2)))
    counters = check(job, CASES["chain"], tmp_path / "out").counters
    assert (
        counters["chain", "short words"] == CASES["chain"]["user_counters"]["chain"]["short words"]
    )


def test_lazy_output(tmp_path):
    job = fastmr.Job(mapper=cut_words, reducer=total, input_format=BYTES, lazy_output=True)
    check(job, CASES["empty-partitions-lazy"], tmp_path / "out")


@pytest.mark.parametrize("case", cases("secondary-sort-"))
def test_secondary_sort(case, tmp_path):
    def mapper(line):
        name, number, tag = line.split("\t")
        yield (name, int(number)), tag

    def reducer(group, values):
        items = [next(values)] if case["mode"] == "first" else list(values)
        tags = [f"{number}={tag}" if case["mode"] == "live" else tag for (number,), tag in items]
        yield group, (items[0][0][0], ",".join(tags))

    job = fastmr.Job(mapper=mapper, reducer=reducer, group_fields=1, descending=[1])
    check(job, case, tmp_path / "out")


@pytest.mark.parametrize("case", cases("print-"))
def test_printing(case, tmp_path):
    def mapper(line):
        key, _, value = line.partition("\t")
        yield (
            key if case["key_type"] == "Text" else None,
            value if case["value_type"] == "Text" else None,
        )

    check(fastmr.Job(mapper=mapper), case, tmp_path / "out")


def test_bytes_keys_land_in_the_same_parts(tmp_path):
    job = fastmr.Job(mapper=lambda line: [(bytes.fromhex(line), 1)], reducer=total)
    in_hex = map_only(lambda pair: [(pair[0].hex(" "), pair[1])])
    check(job.then(in_hex), CASES["keys-bytes"], tmp_path / "out")


def test_key_value_text():
    case = CASES["keyvalue-default"]
    source = fastmr.Input(GOLDEN / case["input"], fastmr.KeyValueTextInput(encoding="latin-1"))
    [split] = json.loads((GOLDEN / case["expected"]).read_text())
    assert list(map_only(None).collect(source)) == list(map(tuple, split["records"]))


def streaming(command, source, settings, *flags):
    defined = [word for name, value in settings.items() for word in ("-D", f"{name}={value}")]
    done = command("streaming", "-input", source, "-output", "out", *defined, *flags)
    assert done.status == 0, done.err
    return files_in("out")


LINES_AS_KEYS = ("-mapper", "cat", "-reducer", "cat", "-io", "keyonlytext")


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    cases(
        "keyfield-sort",
        "keyfield-partition-0",
        "keyfield-both",
        without=("keyfield-sort-12",),
    ),
)
def test_key_fields(case, command):
    parts = streaming(command, GOLDEN / case["input"], case["settings"], *LINES_AS_KEYS)
    assert parts == files_in(GOLDEN / case["expected"])


def test_rn_means_nr_and_ties_stay_apart(command):
    case = CASES["keyfield-sort-12"]
    parts = streaming(command, GOLDEN / case["input"], case["settings"], *LINES_AS_KEYS)
    assert parts == files_in(GOLDEN / CASES["keyfield-sort-11"]["expected"])
    case = CASES["keyfield-ties-old-api"]
    streaming(command, GOLDEN / case["input"], case["settings"], *LINES_AS_KEYS, "--overwrite")
    hadoops = output_of(GOLDEN / case["expected"]).splitlines()
    by_number_then_text = sorted(hadoops, key=lambda line: (int(line.split()[1]), line))
    assert output_of("out").splitlines() == by_number_then_text


@pytest.mark.parametrize("case", cases("keyfield-partition-odd"))
def test_partitions_of_odd_keys(case, command):
    rows = json.loads((GOLDEN / case["expected"]).read_text())
    expected = {key.encode("latin-1"): part for key, part in rows if not re.search("[\r\n]", key)}
    Path("keys").write_bytes(b"".join(key + b"\n" for key in expected))
    flags = ("-numReduceTasks", case["partitions"], "-partitioner", "KeyFieldBasedPartitioner")
    parts = streaming(command, "keys", case["settings"], *LINES_AS_KEYS, *flags)
    found = {key: int(name[-5:]) for name, data in parts.items() for key in data.split(b"\n")[:-1]}
    assert found == expected


def test_aggregate(command):
    case = CASES["aggregate"]
    flags = ("-inputformat", "KeyValueTextInputFormat", "-reducer", "aggregate")
    parts = streaming(command, GOLDEN / case["input"], case["settings"], *flags)
    assert parts == files_in(GOLDEN / case["expected"])
