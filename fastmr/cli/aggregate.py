"""Group delimited rows by some columns, and sum, count or average others.

Each line of output is the key's columns and then the results, in the order asked for, with tabs
between them. A column is its number from 1 or, with --header, its name.

  fastmr aggregate --key 1 --sum 4 events.tsv -o totals/
  fastmr aggregate --header --key country,year --count --mean price sales.csv -o by-country/
"""

import argparse
from functools import partial

from fastmr.cli import formats, options
from fastmr.cli.native import run_native
from fastmr.formats.csv import CsvInput
from fastmr.operators.aggregators import Columns, Count, Folding, Max, Mean, Min, Sum
from fastmr.operators.columns import NameOrNumber
from fastmr.operators.mappers import Fields

_OF_A_COLUMN = {"sum": Sum, "min": Min, "max": Max, "mean": Mean}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    group = parser.add_argument_group("what to compute (each may be repeated)")
    group.add_argument(
        "--key",
        action="extend",
        type=_columns,
        required=True,
        metavar="COLUMNS",
        help="group by",
    )
    for name, kind in _OF_A_COLUMN.items():
        group.add_argument(
            f"--{name}",
            dest="results",
            action="extend",
            type=partial(_results, kind),
            metavar="COLUMNS",
            help=f"the {name} of each column",
        )
    group.add_argument(
        "--count",
        dest="results",
        action="append_const",
        const=(Count(), None),
        help="the number of rows",
    )

    rows = parser.add_argument_group("reading rows")
    rows.add_argument("--delimiter", metavar="CHAR", help="a comma for .csv files, else a tab")
    rows.add_argument("--header", action="store_true", help="each file's first row names columns")
    rows.add_argument(
        "--skip-rows", type=int, default=0, metavar="N", help="leave out a title of N rows"
    )
    rows.add_argument(
        "--quotes",
        action=argparse.BooleanOptionalAction,
        help="fields may be in double quotes (they may unless the delimiter is a tab)",
    )
    rows.add_argument("--ragged", action="store_true", help="allow rows of different lengths")
    formats.add_text_options(parser)
    options.add_job_options(parser)


def _columns(text: str) -> list[str]:
    return text.split(",")


def _results(kind: type[Folding], text: str) -> list[tuple[Folding, str]]:
    return [(kind(), column) for column in _columns(text)]


def _column(text: str, header: bool) -> int | str:
    number = int(text) if text.strip().isdecimal() else None
    if header:
        return NameOrNumber(text) if number else text
    if not number:
        raise ValueError(f"the column {text!r} must be a number from 1 or, with --header, a name")
    return number - 1


def run(arguments: argparse.Namespace) -> None:
    if not arguments.results:
        raise argparse.ArgumentTypeError(
            "give at least one of --sum, --count, --min, --max, --mean"
        )
    aggregators, columns = zip(*arguments.results, strict=True)
    try:
        mapper = Fields(
            [_column(column, arguments.header) for column in arguments.key],
            [None if column is None else _column(column, arguments.header) for column in columns],
        )
        rows = CsvInput(
            delimiter="\t" if arguments.delimiter in ("\\t", "tab") else arguments.delimiter,
            header=arguments.header,
            quoted=arguments.quotes,
            skip_rows=arguments.skip_rows,
            ragged=arguments.ragged,
            **formats.decoding_of(arguments),
        )
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    run_native(arguments, rows, mapper, Columns(aggregators))
