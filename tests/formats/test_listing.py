"""Which files a path, directory or glob stands for, and in what order."""

import os
from pathlib import Path

import pytest

import fastmr
from fastmr.formats.listing import list_files
from fastmr.settings import IGNORE_SUBDIRS, Settings
from tests.support import collect, failure, listed, records, write

RECURSIVE = "mapreduce.input.fileinputformat.input.dir.recursive"


@pytest.fixture(autouse=True)
def _tree(here):
    for name in [
        "d/b",
        "d/a",
        "d/B",
        "d/10",
        "d/9",
        "d/_SUCCESS",
        "d/.crc",
        "t/x",
        "t/u/y",
        "[a],",
    ]:
        write(name, name)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("d", "d/10 d/9 d/B d/a d/b"),
        (Path("d"), "d/10 d/9 d/B d/a d/b"),
        ("d/*", "d/10 d/9 d/B d/a d/b"),
        ("d/{b,a}", "d/a d/b"),
        ("d/[^a-z]", "d/9 d/B"),
        (["d/b", "d/a", "d/b"], "d/b d/a d/b"),
        ("d/b,d/a", "d/b d/a"),
        ("d/_SUCCESS", "d/_SUCCESS"),
        ("t/*", "t/u/y t/x"),
        ("[a],", "[a],"),
        ("*/u/", "t/u/y"),
        ("d/_*", "d/_SUCCESS"),
        ("{d/a,}", "d/a"),
        ("t/**", "t/u/y t/x"),
        ("t/**/*", "t/u/y t/x"),
        ("**/[xya]", "d/a t/u/y t/x"),
        ("t/**/**/y", "t/u/y"),
        ("{d/a,t/**/y}", "d/a t/u/y"),
    ],
)
def test_files_and_their_order(paths, expected):
    assert records(paths) == expected.split()


def test_a_directory_inside_the_input_needs_a_setting():
    assert RECURSIVE in failure(fastmr.Job(), "t")
    assert records("t", settings={RECURSIVE: True}) == ["t/u/y", "t/x"]


@pytest.mark.parametrize("path", ["missing", "d/*.csv", "broken"])
def test_missing_input_is_named(path):
    os.symlink("nowhere", "broken")
    assert path in failure(fastmr.Job(), ["d", path])


def test_any_depth_takes_in_no_hidden_directory_and_follows_no_link():
    write("t/_temporary/y", "hidden")
    os.symlink("u", "t/latest")
    assert records("t/**/y") == ["t/u/y"]


def test_partitioned_output_is_read_without_a_setting():
    job = fastmr.Job(
        mapper=lambda line: [(tuple(line.split("/")), None)],
        output_format=fastmr.PartitionedOutput(["top", "name"]),
    )
    job.run("d/[ab]", "out", executor="inline")
    assert records("out") == ["d\ta", "d\tb"]
    assert records("out", settings={IGNORE_SUBDIRS.name: True}) == []


def test_the_index_of_an_lzo_file_is_no_input():
    for name in ("z/a.lzo", "z/a.lzo.index", "z/B.LZO.index", "z/a.index"):
        write(name, "")
    for pattern in ("z", "z/*"):
        assert [file.name for file in list_files(pattern, Settings())] == ["z/a.index", "z/a.lzo"]


def test_file_urls(here):
    write("a b", "space")
    write("k=%2F/x", "escape")
    urls = [f"file:{here}/d/a", f"file://localhost{here}/t/**/y", (here / "a b").as_uri()]
    assert records([*urls, f"file://{here}/k=%2F/*"]) == ["d/a", "t/u/y", "space", "escape"]
    fastmr.Job().run("d/a", f"file://{here}/out", executor="inline")
    assert records("out") == ["d/a"]


def test_the_parent_of_a_link_is_that_of_its_target():
    os.symlink("t/u", "link")
    write("x", "another")
    assert records("link/../x") == ["t/x"]


def test_a_loop_of_links_is_an_error():
    os.symlink("..", "t/u/up")
    assert "t/u/up" in failure(fastmr.Job(), "t", settings={RECURSIVE: True})


def test_an_empty_directory_gives_an_empty_result():
    os.mkdir("empty")
    assert collect(fastmr.Input("empty")) == []


def test_a_name_that_is_not_utf_8():
    assert records(write(os.fsdecode(b"\xff"), "x")) == ["x"]


def test_each_input_may_have_its_own_format_and_mapper():
    inputs = [
        fastmr.Input("d/b", fastmr.TextInput(encoding=None)),
        fastmr.Input("d/a", mapper=lambda line: [("k", line.upper())]),
    ]
    pairs = collect(inputs, mapper=lambda line: [("k", line)], reducer=listed)
    assert pairs == [("k", [b"d/b", "D/A"])]
