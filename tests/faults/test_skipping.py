"""With skipping on, the output is that of the input without its bad records."""

import errno
import gzip
import json
from pathlib import Path

import pytest

import fastmr
from tests.faults import mischief
from tests.faults.mischief import always, at_first, by_remainder, listing, spoiled
from tests.faults.runs import lines_in, listed_numbers, listing_job, write_numbers
from tests.support import MAX_LINE, MAX_SPLIT, SORT_MB, output_of, write

RECORDS, GROUPS = "mapreduce.map.skip.maxrecords", "mapreduce.reduce.skip.maxgroups"
DAMAGED = "fastmr.input.skip.damaged"

inline = pytest.mark.parametrize("executor", ["inline"])


def saved():
    files = sorted(Path("out/_logs/skip").iterdir())
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def first_field(record):
    return by_remainder(record[0] if isinstance(record, list | tuple) else record)


@inline
@pytest.mark.parametrize(
    ("name", "text", "input_format", "offset"),
    [
        ("a.jsonl", b"1\n{oops\n2\n", fastmr.JsonLinesInput(), 2),
        ("a.csv", b"1,a\n9,b,c\n2,d\n", fastmr.CsvInput(), 4),
        ("a.txt", b"1\n" + b"9" * 200 + b"\n2\n", None, 2),
        ("a.txt", b"1\n9\xff\n2\n", None, 2),
    ],
    ids=["json", "ragged", "long", "undecodable"],
)
def test_what_a_reader_cannot_parse_is_skipped_without_a_retry(
    run, name, text, input_format, offset
):
    job = listing_job(mapper=first_field, input_format=input_format)
    ran = run(job, write(name, text), settings={RECORDS: 1, MAX_LINE: 100})
    assert lines_in() == listed_numbers([1, 2])
    assert ran.started("map") == 1
    assert (ran.counters["MAP_SKIPPED_RECORDS"], ran.counters["MAP_INPUT_RECORDS"]) == (1, 2)
    (skipped,) = saved()
    assert f"{name}, offset {offset}" in skipped["place"]
    assert skipped["error"]
    assert "skipped 1 bad record" in ran.notices


def test_a_field_that_is_no_number(command):
    write("a.csv", "city,price\nOslo,5\nOslo,five\nOslo,2\n")
    words = ["aggregate", "a.csv", "-o", "out", "--header", "--key", "city", "--sum", "price"]
    refused = command(*words)
    assert refused.status == 1
    assert "five" in refused.err
    done = command(*words, "--skip-records", 1)
    assert (done.status, lines_in()) == (0, ["Oslo\t7"])
    assert "Map skipped records=1" in done.err
    assert "five" in saved()[0]["error"]


@pytest.mark.slow
@pytest.mark.parametrize("harm", [mischief.raise_error, mischief.segfault, mischief.exit_quietly])
def test_nothing_stays_of_a_record_or_group_that_fails(run, harm):
    job = listing_job(
        mapper=spoiled(by_remainder, always("40"), harm), reducer=spoiled(listing, always(3), harm)
    )
    ran = run(job, settings={RECORDS: 1, GROUPS: 1}, workers=1)
    assert lines_in() == [line for line in listed_numbers(without=[40]) if line[0] != "3"]
    expected = {
        "mapped": 99, "MAP_INPUT_RECORDS": 99, "MAP_OUTPUT_RECORDS": 99, "MAP_SKIPPED_RECORDS": 1,
        "reduced": 6, "REDUCE_INPUT_GROUPS": 6, "REDUCE_SKIPPED_GROUPS": 1,
        "REDUCE_SKIPPED_RECORDS": 14,
    }  # fmt: skip
    assert {name: ran.counters[name] for name in expected} == expected
    record, group = saved()
    assert (record["place"], record["record"]) == ("in/001.txt, offset 45", "40")
    assert group["place"] == "key 3"
    word = {"raise_error": "the cause", "segfault": "signal 11", "exit_quietly": "status 0"}
    assert word[harm.__name__] in record["error"]
    assert word[harm.__name__] in group["error"]
    assert len(ran.events("record_skipped")) == 2


@inline
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"total_order": True},
        {"combiner": lambda key, values: [(key, " ".join(map(str, values)))]},
        {"partitioner": lambda key, reducers: key % reducers},
    ],
    ids=["plain", "total order", "combiner", "partitioner"],
)
@pytest.mark.parametrize("settings", [{}, {SORT_MB: 0.001, MAX_SPLIT: 40}])
def test_many_bad_records_take_few_attempts(run, shape, settings):
    bad = range(0, 100, 3)
    job = listing_job(
        mapper=spoiled(by_remainder, always(*map(str, bad)), mischief.raise_error), **shape
    )
    ran = run(job, settings=settings | {RECORDS: len(bad)})
    assert lines_in() == listed_numbers(without=bad)
    assert [int(skipped["record"]) for skipped in saved()] == list(bad)
    assert max(event["tries"] for event in ran.events("attempt_started")) == 2


@inline
def test_bad_records_among_combined_files(run):
    write_numbers(files=50, each=2)
    job = listing_job(mapper=spoiled(by_remainder, always("3", "98"), mischief.raise_error))
    run(job, settings={RECORDS: 2})
    assert lines_in() == listed_numbers(without=[3, 98])
    assert [s["place"] for s in saved()] == ["in/001.txt, offset 2", "in/049.txt, offset 0"]


@inline
def test_a_pair_that_cannot_be_shuffled_or_written(run):
    def mapper(line):
        yield (int(line) % 7 if line != "40" else object()), int(line)

    run(listing_job(mapper=mapper), settings={RECORDS: 1})
    assert lines_in() == listed_numbers(without=[40])


@inline
def test_named_outputs_lose_what_a_skipped_record_wrote(run):
    def mapper(line):
        fastmr.context().write(line, None, output="extra")
        yield int(line), None

    job = fastmr.Job(mapper=mapper, reducers=0, outputs={"extra": fastmr.TextOutput()})
    run(job, write("a.txt", "1\nx\n2\n"), settings={RECORDS: 1})
    assert Path("out/extra-m-00000").read_text() == Path("out/part-m-00000").read_text() == "1\n2\n"


def passing(pair):
    yield pair


def failing_on(*keys):
    return spoiled(passing, lambda pair: pair[0] in keys, mischief.raise_error)


@inline
class TestPipelines:
    def test_a_fused_mapper_skips_the_record_that_it_came_from(self, run):
        first = fastmr.Job(mapper=lambda line: [(int(line), line)], reducers=0)
        second = fastmr.Job(mapper=failing_on(40), reducers=0)
        ran = run(
            first.then(second).then(listing_job(mapper=lambda pair: by_remainder(pair[1]))),
            settings={RECORDS: 1},
        )
        assert lines_in() == listed_numbers(without=[40])
        assert [step["MAP_INPUT_RECORDS"] for step in ran.result.steps] == [99, 99, 99]

    def test_after_a_reducer_it_skips_the_group(self, run):
        run(listing_job().then(fastmr.Job(mapper=failing_on(3), reducers=0)), settings={GROUPS: 1})
        assert lines_in() == [line for line in listed_numbers() if line[0] != "3"]

    def test_after_a_built_in_reducer_too(self, run):
        counting = listing_job(reducer=fastmr.Count())
        job = counting.then(fastmr.Job(mapper=failing_on(3), reducers=0))
        run(job, settings={RECORDS: 1, GROUPS: 1})
        assert [line[0] for line in lines_in()] == list("012456")

    def test_after_a_built_in_mapper_too(self, run):
        words = fastmr.Job(mapper=fastmr.Words(), reducers=0)
        run(words.then(fastmr.Job(mapper=failing_on("40"))), settings={RECORDS: 1})
        assert len(lines_in()) == 99

    def test_each_step_saves_its_own(self, run):
        first = listing_job(mapper=spoiled(by_remainder, always("40"), mischief.raise_error))
        run(first.then(fastmr.Job(mapper=failing_on(3))), settings={RECORDS: 1})
        assert lines_in() == [line for line in listed_numbers(without=[40]) if line[0] != "3"]
        assert len(saved()) == 2


@inline
@pytest.mark.parametrize("bad", [["1", "2", "3"], ["1", "40", "90"]], ids=["one map", "three"])
def test_the_limit_holds_for_all_maps_together(run, bad):
    job = listing_job(mapper=spoiled(by_remainder, always(*bad), mischief.raise_error))
    error = run.failing(job, settings={RECORDS: 2}).error
    assert f"more bad records than the 2 of {RECORDS}" in error
    assert "the cause" in error


@inline
def test_the_limit_holds_for_readers_too(run):
    for name in "abc":
        write(f"bad/{name}.jsonl", "1\nx\n")
    job = listing_job(input_format=fastmr.JsonLinesInput())
    assert RECORDS in run.failing(job, "bad", settings={RECORDS: 2}).error
    assert (
        RECORDS in run.failing(job, write("all.jsonl", "1\nx\n" * 3), settings={RECORDS: 2}).error
    )


@inline
def test_a_record_that_fails_only_once_is_not_skipped(run):
    job = listing_job(mapper=spoiled(by_remainder, at_first("40"), mischief.raise_error))
    assert run(job, settings={RECORDS: 1}).counters["MAP_SKIPPED_RECORDS"] == 0
    assert lines_in() == listed_numbers()


def raising(error, cause=None):
    def harm():
        raise error from cause

    return harm


@pytest.mark.parametrize(
    ("harm", "executor"),
    [
        (mischief.be_killed, "processes"),
        (raising(OSError(errno.ENOSPC, "No space left on device")), "inline"),
        (raising(OSError(errno.EMFILE, "Too many open files")), "inline"),
        (raising(MemoryError()), "inline"),
        (raising(ValueError("not saved"), OSError(errno.ENOSPC, "No space")), "inline"),
        (raising(ExceptionGroup("several", [KeyError(), MemoryError()])), "inline"),
    ],
)
def test_a_kill_or_exhaustion_is_not_the_records_fault(run, harm):
    job = listing_job(mapper=spoiled(by_remainder, always("1"), harm))
    ran = run.failing(job, "in/000.txt", settings={RECORDS: 100})
    assert ran.events("record_skipped") == []


@inline
@pytest.mark.parametrize("role", ["combiner", "setup"])
def test_what_is_no_records_fault_is_not_skipped(run, role):
    class Mapper(fastmr.Mapper):
        def setup(self, context):
            mischief.raise_error()

    change = {"mapper": Mapper} if role == "setup" else {role: lambda *_: mischief.raise_error()}
    settings = {RECORDS: 100, GROUPS: 100, SORT_MB: 0.0002}
    assert "the cause" in run.failing(listing_job(**change), settings=settings).error


def numbers(first, end):
    return "".join(f"{n}\n" for n in range(first, end)).encode()


class TestDamagedFiles:
    @pytest.mark.parametrize(("files", "executor"), [(4, "processes"), (50, "inline")])
    def test_they_are_left_out_whole_and_listed(self, run, files):
        write_numbers(files, 100 // files)
        whole = gzip.compress(numbers(100, 5000))
        write("in/001-cut.gz", whole[:-200])
        write("in/002-bad.gz", whole[:-8] + bytes(8))
        assert "-cut.gz" in run.failing(listing_job(), "in/001*", settings={RECORDS: 9}).error
        ran = run(listing_job(), settings={DAMAGED: True})
        assert lines_in() == listed_numbers()
        assert (ran.counters["SKIPPED_FILES"], ran.counters["mapped"]) == (2, 100)
        for part in ("skipped 2 damaged files", "in/001-cut.gz", "in/002-bad.gz"):
            assert part in ran.notices

    def test_one_that_is_read_in_pieces(self, command):
        write("in/a.txt", "kept\n")
        write("in/b.gz", gzip.compress(b"lost word\n" * 4_000_000, 1)[:-8] + bytes(8))
        done = command("wordcount", "in", "-o", "out", "--workers", 2, "--skip-damaged")
        assert (done.status, output_of("out")) == (0, b"kept\t1\n")
        assert "in/b.gz" in done.err

    @inline
    @pytest.mark.parametrize("shape", [{}, {"total_order": True}, {"reducers": 0, "reducer": None}])
    def test_when_every_file_is_damaged(self, run, shape):
        cut = write("cut.gz", gzip.compress(numbers(0, 5000))[:-200])
        run(listing_job(**shape), cut, settings={DAMAGED: True})
        assert lines_in() == []
