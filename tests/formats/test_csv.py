"""CsvInput reads what the csv module writes, whatever the splits."""

import csv
import io
import random

import pytest

import fastmr
from tests.support import MAX_SPLIT, failure, records, write

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,v\r\r\n0,x\r\r\n1,x\r\r\n", {"header": True}, [["0", "x"], ["1", "x"]]),
        ('1,5" disk\n2,"x\ny"\n3,z\n', {}, [["1", '5" disk'], ["2", "x\ny"], ["3", "z"]]),
        ('\ufeff"id","v"\n1,a', {}, [["id", "v"], ["1", "a"]]),
        ("\ufeffid,v\n1,a", {"header": True}, [["1", "a"]]),
        ('"a,""b""",""\n', {}, [['a,"b"', ""]]),
        ("title\n\nk,v\n,\n1,\n", {"header": True, "skip_rows": 1}, [["1", ""]]),
        ("a\nb,c\n", {"ragged": True}, [["a"], ["b", "c"]]),
        ('"a\t"b\n', {"delimiter": "\t"}, [['"a', '"b']]),
        ("a;\xe9\n", {"delimiter": ";", "encoding": None}, [[b"a", b"\xc3\xa9"]]),
        ("k,v\n", {"header": True}, []),
        ("", {"header": True}, []),
    ],
)
def test_every_split_size(text, options, expected):
    write("in.csv", text)
    for size in range(1, len(text) + 2):
        assert records("in.csv", fastmr.CsvInput(**options), {MAX_SPLIT: size}) == expected, size


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("width", "count"), [(3, 6000), (150, 100)])
def test_random_rows_across_read_buffers(quoting, width, count):
    rng = random.Random(width)
    pieces = ['"', '""', ",", "\n", "\r\n", "\r", " ", "é", "x" * 50]
    rows = [
        [str(n), *("".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(width))]
        for n in range(count)
    ]
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    write("in.csv", text.getvalue())
    assert records("in.csv", fastmr.CsvInput(), {MAX_SPLIT: 50_000}) == rows


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('a,1\nb,"2\nc,3\n', "never closed"),
        ('a,1\n"b"x,2\n', "closing quote"),
        ("a,1\nb,2,3\n", "3 fields"),
        ("a,1\nb\n", "1 field"),
    ],
)
def test_a_damaged_row_is_an_error_with_its_place(text, problem):
    message = failure(fastmr.Job(input_format=fastmr.CsvInput(), reducers=0), write("in.csv", text))
    assert "in.csv, offset 4" in message
    assert problem in message
