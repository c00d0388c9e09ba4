"""Each example, run as its docstring says, on a literal input and on an empty one."""

from pathlib import Path

import pytest

from tests.support import ROOT, files_in, output_of, python, write

ORDERS = "number,customer,amount\n1,c1,5\n2,c9,7\n"
CUSTOMERS = "id,name\nc1,Ann\nc2,Bob\n"
JOINED = b"c1\t1:5\tAnn\nc9\t2:7\t\n"

JOBS = {
    "max_price": ("in.csv", "A,mon,2\nB,mon,9\nA,tue,3.5\n", b"A\t3.5\nB\t9.0\n"),
    "chain": ("in.tsv", "a\t1\tx\nb\t2\ty\nA\t3\tz\n", b"4\tA\n2\tB\n"),
    "visits": ("in.tsv", "u\t5000\t/\nu\t0\t/\nv\t1\t/\nu\t1800\t/\n", b"u\t2\nv\t1\n"),
    "inverted_index": ("in.txt", "A b, a\n", b"a\tin.txt\nb\tin.txt\n"),
    "deduplicate": ("in.txt", b"z\r\n\xff\nz\n\nz\r\n\xff\n\n", b"z\r\n\xff\nz\n\n"),
}


def example(name, *words, script=False):
    start = () if script else ("-m", "fastmr", "run")
    done = python(*start, ROOT / f"examples/{name}.py", *words)
    assert done.status == 0, done.err
    return done


@pytest.mark.parametrize("name", JOBS)
def test_jobs(here, name):
    path, text, expected = JOBS[name]
    example(name, write(path, text), "-o", "out")
    assert output_of("out") == expected
    example(name, write(path, ""), "-o", "empty")
    assert output_of("empty") == b""


def test_validate_rows(here):
    done = example("validate_rows", write("in.tsv", "Ann\t30\n\t4\nBob\told\n"), "-o", "out")
    assert files_in("out") == {
        "_SUCCESS": b"",
        "part-m-00000": b"Ann\t30\n",
        "rejected-m-00000": b"7\tno name\t\t4\n10\tbad age\tBob\told\n",
    }
    assert "\tRejected\n\t\tbad age=1\n\t\tno name=1" in done.err


def test_both_joins_agree(here):
    write("orders.csv", ORDERS)
    write("customers.csv", CUSTOMERS)
    example("join", "orders.csv", "customers.csv", "reduced", script=True)
    example("map_side_join", "orders.csv", "-o", "mapped", "-files", "customers.csv#customers")
    assert output_of("reduced") == output_of("mapped") == JOINED


def test_top_words_has_its_own_flag_beside_ours(here):
    write("in.txt", "a b c b c c\n")
    example("top_words", "--top", 2, "in.txt", "-o", "out", "--memory", "64M", script=True)
    assert output_of("out") == b"3\tc\n2\tb\n"
    again = python(ROOT / "examples/top_words.py", "in.txt", "-o", "out")
    assert (again.status, "already exists" in again.err, "Traceback" in again.err) == (
        1,
        True,
        False,
    )


def test_pagerank(here):
    example("pagerank", write("links.txt", "a b\na c\nb c\nc a\n"), "out", script=True)
    ranks = dict(line.split() for line in output_of("out").decode().splitlines())
    # The exact solution of the three equations.
    expected = {"a": 1.16337, "b": 0.64443, "c": 1.19220}
    assert {page: float(rank) for page, rank in ranks.items()} == pytest.approx(expected, abs=5e-3)
    assert sorted(map(str, Path().iterdir())) == ["links.txt", "out"]
