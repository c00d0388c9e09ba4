"""`fastmr aggregate`, on clean files and on files as people save them."""

import os
import random
from collections import defaultdict

import pytest

from tests.support import MAX_SPLIT, SORT_MB, output_of, write

SALES = 'city,year,price\nOslo,2020,3\n"Rome, ""IT""",2020,2.5\nOslo,2021,-1\nOslo,2020,4\n'
ROME = 'Rome, "IT"'


@pytest.fixture
def aggregate(command):
    def run(words):
        done = command("aggregate", *words.split(), "-o", "out")
        assert done.status == 0, done.err
        return [line.split("\t") for line in output_of("out").decode().split("\n")[:-1]]

    return run


@pytest.mark.parametrize(
    ("words", "oslo", "rome"),
    [
        ("--sum price", "6", "2.5"),
        ("--sum 3", "6", "2.5"),
        ("--count", "3", "1"),
        ("--min price", "-1", "2.5"),
        ("--max price", "4", "2.5"),
        ("--mean price", "2.0", "2.5"),
        ("--max year,price --count --min PRICE", "2021 4 3 -1", "2020 2.5 1 2.5"),
    ],
)
def test_results_come_in_the_order_asked_for(aggregate, words, oslo, rome):
    write("in.csv", SALES)
    rows = aggregate(f"in.csv --header --key city {words}")
    assert rows == [["Oslo", *oslo.split()], [ROME, *rome.split()]]


def test_several_key_columns(aggregate):
    write("in.csv", SALES)
    rows = aggregate("in.csv --header --key year,city --sum price")
    assert rows == [["2020", "Oslo", "7"], ["2020", ROME, "2.5"], ["2021", "Oslo", "-1"]]


def test_each_file_has_its_own_header(aggregate):
    write("a.csv", '\ufeff"k","v"\nx,1\n')
    write("b.csv", '\ufeff"v","k"\n2,x\n')
    write("c.tsv", "k\tv\nx\t4\n")
    write("d.csv", "")
    assert aggregate("a.csv b.csv c.tsv d.csv --header --key k --sum v") == [["x", "7"]]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("k,v\r\né,1\r\né,2\r\n", ""),
        ("k,v\ré,1\ré,2", ""),
        ("\ufeffk,v\né,1\né,2\n", ""),
        ("\nk,v\n\né,1\n,\n \né,2\n\n\n", ""),
        ('"k","v"\n"é","1"\n"é","2"\n', ""),
        ("K , V\né, 1\né,2 \n", ""),
        ("k,v,\né,1,\né,+2,\n", ""),
        ("k;v\né;1\né;2\n", "--delimiter ;"),
        ("k\tv\né\t1\né\t2\n", r"--delimiter \t"),
        ("Sales\nk,v\né,1\né,2\n", "--skip-rows 1"),
        ("k,v,note\né,1\né,2,x,y\n", "--ragged"),
        (b"k,v\n\xe9,1\n\xe9,2\n", "--encoding cp1252"),
        ("k,v\né,1\né,2\n", "--bytes"),
    ],
)
def test_files_as_people_save_them(aggregate, data, words):
    write("in.csv", data)
    assert aggregate(f"in.csv --header --key k --sum v {words}") == [["é", "3"]]


@pytest.mark.parametrize(
    ("data", "words", "expected"),
    [
        *(
            (f'a,1\nb,"{cell}"\n', "", ["in.csv, offset 4", f"column 2 is '{cell}'"])
            for cell in ["", "x", "1,5", "1 000", "1_0", "$1", "nan", "1e999", "-", "1e", "0x1"]
        ),
        ("a,1\nb\n", "", ["in.csv, offset 4", "1 field"]),
        ("a,1\nb\n", "--ragged", ["in.csv, offset 4", "column 2"]),
        ("a,1\nb,2,5\n", "", ["in.csv, offset 4", "3 fields"]),
        ("k,v\na,1\n", "", ["in.csv, offset 0", "--header"]),
        ("a;1\n", "", ["in.csv, offset 0", "semicolons", "--delimiter"]),
        (b"a,1\n\xe9,2\n", "", ["in.csv", "offset 4", "--encoding"]),
        ("k,v\n", "--header --min price", ["in.csv", "no column 'price'", "'k', 'v'"]),
        ("v,v\n", "--header --min v", ["in.csv", "2 columns named 'v'"]),
        ("a,1\n", "--min price", ["'price'", "--header"]),
        ("a,1\n", "--min 0", ["from 1"]),
        ("a,1\n", "--delimiter ::", ["'::'"]),
        ("a,1\n", "--skip-rows -1", ["-1"]),
    ],
)
def test_errors_say_what_and_where(command, data, words, expected):
    write("in.csv", data)
    done = command("aggregate", "in.csv", "--key=1", "--sum=2", *words.split(), "-o", "out")
    assert done.status != 0
    for part in expected:
        assert part in done.err
    assert os.listdir() == ["in.csv"]


@pytest.mark.parametrize("seed", range(6))
def test_random_rows_with_small_buffers(aggregate, seed):
    rng = random.Random(seed)
    groups, lines = defaultdict(list), []
    for _ in range(2000):
        key = "ké" * rng.choice([0, 1, 9]) + str(rng.randrange(10 ** (1 + seed % 3)))
        whole, real = rng.choice([1, -7, 2**62, 10**20]), rng.randrange(-99, 99) / 8
        groups[key].append((whole, real))
        lines.append(f"{whole}\t{key}\t{real}\n")
    write("in.tsv", "".join(lines))
    rows = aggregate(
        "in.tsv --key 2 --sum 1 --count --min 1 --max 3 --mean 3 --reducers 3 --workers 3 "
        f"-D {MAX_SPLIT}=20000 -D {SORT_MB}=0.004 -D fastmr.combine.table.mb={0.001 * 4**seed}"
    )
    expected = []
    for key, pairs in sorted(groups.items()):
        wholes, reals = zip(*pairs, strict=True)
        results = [sum(wholes), len(pairs), min(wholes), max(reals), sum(reals) / len(reals)]
        expected.append([key, *map(str, results)])
    assert sorted(rows) == expected


def test_empty_rows_count_among_those_skipped(aggregate):
    write("in.csv", "Sales\n\nk,v\nx,1\nx,2\n")
    assert aggregate("in.csv --header --skip-rows 2 --key 1 --sum 2") == [["x", "3"]]
