"""A resumed job reuses what has finished and still holds, and gives the clean run's bytes."""

import gzip
import os
import re
from pathlib import Path

import pytest

import fastmr
from tests.faults import mischief
from tests.faults.mischief import by_remainder, listing, spoiled, until_mended
from tests.faults.runs import lines_in, listed_numbers, listing_job, tree, write_numbers
from tests.support import MAX_SPLIT, SORT_MB, write

inline = pytest.mark.parametrize("executor", ["inline"])


def broken(code, *records):
    return spoiled(code, until_mended(*records), mischief.raise_error)


def by_parity(key, reducers):
    return key % reducers


def job_with_a_broken_reducer(**changes):
    return listing_job(**{"reducer": broken(listing, 3), "partitioner": by_parity} | changes)


def resumed(run, job, inputs="in", then=None, **options):
    """Fail, mend and resume with the options `then`, which has to end as a clean run does."""
    error = run.failing(job, inputs, **options).error
    assert re.search(r"kept in \S+ \([\d.]+[KM]?\w*\)\. Run the job again with --resume", error)
    Path("mended").touch()
    options |= then or {}
    ran = run(job, inputs, resume=True, **options)
    clean = run(job, inputs, "clean", **options | {"executor": "inline"})
    if job.reducers == 0:
        assert b"".join(tree("out").values()) == b"".join(tree("clean").values())
    else:
        assert tree("out") == tree("clean")
    for name in ("mapped", "reduced", "MAP_INPUT_RECORDS", "REDUCE_OUTPUT_RECORDS"):
        assert ran.counters[name] == clean.counters[name]
    assert os.listdir(os.environ["FASTMR_SCRATCH"]) == []
    assert not list(Path().glob(".*"))
    return ran


def test_finished_maps_are_reused(run):
    ran = resumed(run, listing_job(mapper=broken(by_remainder, "0")), workers=1)
    assert (ran.started("map"), ran.counters["TASKS_REUSED"]) == (1, 3)
    assert ran.notices == ""


@pytest.mark.slow
def test_finished_reducers_are_reused(run):
    ran = resumed(run, job_with_a_broken_reducer(), workers=1)
    assert (ran.started("map"), ran.started("reduce")) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "then",
    [{"workers": 3, "memory": "200M"}, {"settings": {SORT_MB: 0.001}}, {"executor": "inline"}],
    ids=str,
)
def test_other_resources_do_not_matter(run, then):
    ran = resumed(run, listing_job(mapper=broken(by_remainder, "0")), workers=1, then=then)
    assert ran.counters["TASKS_REUSED"] == 3


@pytest.mark.slow
@inline
@pytest.mark.parametrize(
    "shape",
    [
        {"reducers": 0, "reducer": None},
        {"total_order": True},
        {"reducer": fastmr.Sum()},
        {"output_format": fastmr.JsonLinesOutput(), "lazy_output": True, "reducers": 9},
    ],
    ids=["map-only", "total order", "built-in reducer", "lazy"],
)
@pytest.mark.parametrize("files", [4, 50])
def test_shapes_of_job(run, shape, files):
    def fail_but_not_in_a_sample():
        if "_m_" in fastmr.context().attempt_id:
            mischief.raise_error()

    write_numbers(files, 100 // files)
    mapper = spoiled(by_remainder, until_mended("0"), fail_but_not_in_a_sample)
    ran = resumed(run, listing_job(mapper=mapper, **shape), settings={MAX_SPLIT: 37})
    assert ran.counters["TASKS_REUSED"] > 0
    assert ran.started("sample") == 0


@inline
def test_side_files_and_named_outputs_of_reused_tasks(run):
    def mapper(line):
        fastmr.context().write(line, None, output="extra")
        Path(fastmr.context().side_path(f"sides/{line}")).write_text(line)
        return by_remainder(line)

    job = job_with_a_broken_reducer(mapper=mapper, outputs={"extra": fastmr.TextOutput()})
    assert resumed(run, job).started("map") == 0
    assert len(tree("out")) == 107


@pytest.mark.slow
@inline
@pytest.mark.parametrize("role", ["mapper", "reducer"])
def test_finished_steps_of_a_pipeline_are_reused(run, role):
    def passing(pair):
        yield pair

    change = {
        "mapper": spoiled(passing, lambda pair: until_mended(3)(pair[0]), mischief.raise_error),
        "reducer": broken(listing, 3),
    }
    last = fastmr.Job(reducers=2, **{role: change[role]})
    ran = resumed(run, listing_job().then(fastmr.Job(reducers=3)).then(last))
    assert [event["stage"] for event in ran.events("stage_reused")] == [1, 2]
    assert [step["MAP_INPUT_RECORDS"] for step in ran.result.steps] == [100, 7, 7]


@inline
def test_a_job_can_fail_and_be_resumed_again_and_again(run):
    def mapper(line):
        if line in ("0", "30", "60") and not os.path.exists(f"mended-{line}"):
            raise ValueError(line)
        return by_remainder(line)

    job = listing_job(mapper=mapper)
    for _ in range(3):
        line = re.search(r"ValueError: (\d+)", run.failing(job, resume=True).error)[1]
        Path(f"mended-{line}").touch()
    assert run(job, resume=True).started("map") == 1
    assert lines_in() == listed_numbers()


@inline
def test_a_mistyped_resume_loses_nothing(run):
    job = job_with_a_broken_reducer()
    run.failing(job)
    Path("mended").touch()
    run.failing(job, "missing", resume=True)
    run.failing(job, resume=True, memory="1K")
    run.failing(job, resume=True, files=["missing"])
    assert run(job, resume=True).started("map") == 0


@inline
def test_old_output_stays_until_the_resumed_job_replaces_it(run):
    run(listing_job(), "in/000.txt")
    old, job = tree("out"), job_with_a_broken_reducer()
    run.failing(job, overwrite=True)
    assert tree("out") == old
    Path("mended").touch()
    assert run(job, overwrite=True, resume=True).started("map") == 0
    assert lines_in() == listed_numbers()


@inline
def test_without_resume_nothing_is_reused_and_success_removes_it(run, scratch):
    job = job_with_a_broken_reducer()
    run.failing(job)
    Path("mended").touch()
    assert run(job).started("map") == 4
    assert os.listdir(scratch) == []
    assert "no earlier work to resume" in run(job, output="other", resume=True).notices


@inline
def test_skipping_can_be_turned_on_for_the_resumed_run(run):
    job = listing_job(mapper=broken(by_remainder, "0"))
    run.failing(job)
    ran = run(job, resume=True, settings={"mapreduce.map.skip.maxrecords": 1})
    assert (lines_in(), ran.counters["TASKS_REUSED"]) == (listed_numbers(without=[0]), 3)


@inline
@pytest.mark.parametrize("setting", ["skip.maxrecords", "failures.maxpercent"])
def test_what_was_left_out_is_not_reused_without_leave(run, setting):
    first = listing_job(mapper=spoiled(by_remainder, mischief.always("40"), mischief.raise_error))
    job = first.then(job_with_a_broken_reducer(mapper=None))
    run.failing(job, settings={f"mapreduce.map.{setting}": 50})
    Path("mended").touch()
    assert "the cause" in run.failing(job, resume=True).error


@pytest.mark.slow
def test_one_gzip_file_in_pieces(run):
    lines = (f"{n} {os.urandom(500).hex()}\n" for n in range(12_000))
    write("big.gz", gzip.compress("".join(lines).encode(), 1))
    mapper = broken(by_remainder, "11999")
    job = listing_job(mapper=lambda line: mapper(line.split()[0]))
    ran = resumed(run, job, "big.gz", then={"workers": 1})
    assert ran.counters["TASKS_REUSED"] > 0


@pytest.mark.slow
@inline
@pytest.mark.parametrize("harm", ["remove", "cut", "flip"])
@pytest.mark.parametrize("name", ["*.spill", "ledger", "part-r-00000"])
def test_kept_work_that_was_damaged_is_done_again(run, scratch, name, harm):
    job = job_with_a_broken_reducer()
    run.failing(job)
    Path("mended").touch()
    path = min(scratch.rglob(name))
    data = bytearray(path.read_bytes())
    data[len(data) // 5] ^= 1
    if harm == "remove":
        path.unlink()
    else:
        path.write_bytes(data if harm == "flip" else data[: len(data) // 2])
    run(job, resume=True)
    assert lines_in() == listed_numbers()


@inline
class TestStaleWork:
    def after(self, run, change, job=None, **options):
        """Resume what `change()` returns, or else the same job."""
        job = job or job_with_a_broken_reducer()
        run.failing(job, **options)
        Path("mended").touch()
        changed = change() or {}
        job = changed.pop("job", job)
        ran = run(job, resume=True, **options | changed)
        run(job, output="clean", **options | changed)
        assert tree("out") == tree("clean")
        return ran

    @pytest.mark.parametrize("edit", ["longer", "same size", "added", "removed"])
    def test_an_input(self, run, edit):
        def change():
            if edit == "removed":
                os.unlink("in/001.txt")
            elif edit == "same size":
                write("in/001.txt", Path("in/001.txt").read_text().replace("3", "4"))
            else:
                write("in/001.txt" if edit == "longer" else "in/0005.txt", "500\n" * 40)

        assert "this has changed: the input" in self.after(run, change).notices

    def test_a_setting(self, run):
        job = job_with_a_broken_reducer(
            mapper=lambda line: [(int(line) % 7, fastmr.context().settings["mine"])]
        )
        ran = self.after(run, lambda: {"settings": {"mine": "b"}}, job, settings={"mine": "a"})
        assert "this has changed: a setting" in ran.notices

    def test_a_cached_file(self, run):
        def mapper(line):
            yield int(line) % 7, Path(fastmr.context().files["table"]).read_text()

        def change():
            write("table", "new")

        job = job_with_a_broken_reducer(mapper=mapper)
        ran = self.after(run, change, job, files=[write("table", "old")])
        assert "this has changed: a cached file" in ran.notices

    def test_a_captured_value(self, run):
        def job(factor):
            return job_with_a_broken_reducer(mapper=lambda n: [(int(n) % 7, int(n) * factor)])

        ran = self.after(run, lambda: {"job": job(3)}, job(2))
        assert "this has changed: the mapper" in ran.notices

    @pytest.mark.parametrize(
        "change",
        [
            {"reducers": 3},
            {"partitioner": None},
            {"descending": True},
            {"combiner": lambda key, values: [(key, max(values))]},
            {"reducer": fastmr.Sum()},
            {"input_format": fastmr.TextInput(encoding=None)},
        ],
        ids=lambda change: next(iter(change)),
    )
    def test_what_the_maps_use(self, run, change):
        ran = self.after(run, lambda: {"job": job_with_a_broken_reducer(**change)})
        assert (ran.started("map"), "this has changed" in ran.notices) == (4, True)

    @pytest.mark.parametrize(
        "change",
        [
            {"reducer": lambda key, values: [(key, max(values))]},
            {"output_format": fastmr.JsonLinesOutput()},
        ],
        ids=lambda change: next(iter(change)),
    )
    def test_what_only_the_reducers_use(self, run, change):
        ran = self.after(run, lambda: {"job": job_with_a_broken_reducer(**change)})
        assert (ran.started("map"), ran.started("reduce")) == (0, 2)
        assert "this has changed: the reducer" in ran.notices

    @pytest.mark.parametrize("steps", ["fewer", "more", "first changed"])
    def test_a_pipeline_that_was_rearranged(self, run, steps):
        last = fastmr.Job(reducer=broken(listing, 3))
        other = {
            "fewer": listing_job(),
            "more": listing_job().then(last).then(fastmr.Job(reducers=3)),
            "first changed": listing_job(reducer=lambda key, values: [(key, 0)]).then(last),
        }
        self.after(run, lambda: {"job": other[steps]}, listing_job().then(last))
