"""What pairs become as rows, and that the tables in docs/formats.md say so."""

import dataclasses
import enum
import re
from collections import OrderedDict, namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import fastmr
from fastmr.core.errors import UnusableRecord
from fastmr.formats.field_text import json_text
from fastmr.formats.shapes import RowMaker
from tests.support import ROOT, output_of, records, write

Point = namedtuple("Point", "x y")
Place = dataclasses.make_dataclass("Place", ["x", "y"])
Colour = enum.Enum("Colour", {"RED": "r"})


def table(first_heading):
    page = (ROOT / "docs/formats.md").read_text("utf-8")
    body = re.search(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", page, re.M)[1]
    return [re.findall("`(.*?)`", line) for line in body.splitlines()]


def value_of(source):
    return eval(source, {"Point": Point, "date": date, "datetime": datetime})


def written(pair, output_format):
    job = fastmr.Job(mapper=lambda _: [pair], reducers=0, output_format=output_format)
    job.run(write("in.txt", "x\n"), "out", executor="inline", overwrite=True)
    return output_of("out")


def parquet_schema(pair):
    parquet = pytest.importorskip("pyarrow.parquet")
    written(pair, fastmr.ParquetOutput())
    return parquet.read_schema(next(Path("out").glob("part-*")))


@pytest.mark.parametrize(("key", "value", "csv", "json", "columns"), table("Key"))
def test_the_table_of_pairs(here, key, value, csv, json, columns):
    pair = value_of(key), value_of(value)
    assert written(pair, fastmr.CsvOutput()).decode() == f"{csv}\n"
    assert written(pair, fastmr.JsonLinesOutput()).decode() == f"{json}\n"
    assert ", ".join(parquet_schema(pair).names) == columns


@pytest.mark.parametrize(("field", "csv", "json", "kind"), table("Field"))
def test_the_table_of_fields(here, field, csv, json, kind):
    pair = {"f": value_of(field)}, None
    assert written(pair, fastmr.CsvOutput()).decode() == f"{csv}\n"
    assert written(pair, fastmr.JsonLinesOutput()).decode() == f'{{"f":{json}}}\n'
    assert str(parquet_schema(pair).types[0]) == kind


@pytest.mark.parametrize(
    ("columns", "key", "value", "row"),
    [
        (None, Place(1, 2), OrderedDict(z=3), {"x": 1, "y": 2, "z": 3}),
        (None, ("a",), (), {"key_1": "a"}),
        (None, "a", {"key": "a", 5: 1}, {"key": "a", "5": 1}),
        ("ab", None, 1, {"a": None, "b": 1}),
        ("ab", 1, None, {"a": 1, "b": None}),
        ("abc", (1, 2), 3, {"a": 1, "b": 2, "c": 3}),
        ("abc", 1, {"c": 2, "a": 1}, {"a": 1, "b": None, "c": 2}),
        ("yxz", Point(1, 2), 3, {"y": 2, "x": 1, "z": 3}),
    ],
)
def test_rows(columns, key, value, row):
    assert list(RowMaker(columns and list(columns)).row(key, value).items()) == list(row.items())


@pytest.mark.parametrize(
    ("columns", "key", "value", "words"),
    [
        (None, "a", {"key": "b"}, "would hold both 'a' and 'b'"),
        (None, None, {1: "a", "1": "b"}, "would hold both"),
        ("ab", 1, (2, 3), "has 3 fields, but columns= names 2"),
        ("abc", 1, 2, "has 2 fields, but columns= names 3"),
        ("ab", 1, {"c": 2}, "the column 'c'"),
        ("ab", 1, {"a": 2}, "would hold both"),
    ],
)
def test_rows_that_would_lose_a_field(columns, key, value, words):
    with pytest.raises(UnusableRecord, match=words):
        RowMaker(columns and list(columns)).row(key, value)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([np.int8(1), np.float32(0.5), np.bool_(True), np.str_("a")], '[1,0.5,true,"a"]'),
        (np.arange(4).reshape(2, 2), "[[0,1],[2,3]]"),
        (np.datetime64("2024-01-02T03:04:05", "ns"), '"2024-01-02T03:04:05"'),
        (
            np.array([1, 1000, "NaT"], "M8[ns]"),
            '["1970-01-01T00:00:00.000000001","1970-01-01T00:00:00.000001",null]',
        ),
        (np.ma.masked_array([0, 0], [0, 1], "M8[D]"), '["1970-01-01",null]'),
        (
            [np.datetime64("12000-01-01"), np.timedelta64(5, "ns")],
            '["12000-01-01","5 nanoseconds"]',
        ),
        (np.array([(1, 0)], "i4,M8[ns]"), '[[1,"1970-01-01T00:00:00"]]'),
        ([{"b", "a"}, frozenset([1, None])], '[["a","b"],[1,null]]'),
        ([Colour.RED, Point(1, Place(2, ()))], '["r",{"x":1,"y":{"x":2,"y":[]}}]'),
        ([Decimal("1.10"), Decimal("NaN"), Path("a/b"), {}], '[1.10,null,"a/b",{}]'),
        ({1: 2, b"a": 3}, '{"1":2,"a":3}'),
        ("\u2028\x85\n", '"\\u2028\\u0085\\n"'),
        pytest.param(10**5000, "1" + "0" * 5000, id="huge"),
    ],
)
def test_fields_as_json(value, text):
    assert json_text(value, "strict") == text


def test_fields_that_json_cannot_hold():
    loop = []
    loop.append(loop)
    for value, words in [
        (loop, "holds itself"),
        (1j, "no complex"),
        (b"\xff", "not UTF-8"),
        ({1: 1, "1": 2}, "twice"),
    ]:
        with pytest.raises(UnusableRecord, match=words):
            json_text(value, "strict")


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_nanoseconds_are_kept_or_refused(here, zone):
    pa = pytest.importorskip("pyarrow")
    row = {"at": np.datetime64(1001, "ns"), "took": np.timedelta64(-1, "ns")}
    whole = {"at": datetime(2020, 1, 1, tzinfo=zone and UTC), "took": timedelta(1)}
    schema = {"at": pa.timestamp("ns", zone), "took": pa.duration("ns")}
    job = fastmr.Job(
        mapper=lambda _: [(None, whole), (None, row)],
        reducers=0,
        output_format=fastmr.ParquetOutput(schema=schema),
    )
    job.run(write("in.txt", "x\n"), "out", executor="inline")
    assert records("out", fastmr.ParquetInput()) == [whole, row]
    for output in fastmr.ParquetOutput(), fastmr.ParquetOutput(schema={"at": "timestamp[us]"}):
        with pytest.raises(fastmr.JobFailed, match="finer than a microsecond"):
            written((None, {"at": row["at"]}), output)
