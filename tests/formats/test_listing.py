"""Which files a path, directory or glob stands for, and in what order."""

import os
from pathlib import Path

import pytest

import fastmr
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
