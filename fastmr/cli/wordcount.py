"""Count words, cut at ASCII white space. Each line of output is a word, a tab and its count.

fastmr wordcount books/ -o counts/ --memory 512M
"""

import argparse

from fastmr.cli import formats, options
from fastmr.cli.native import run_native
from fastmr.formats.text import TextInput
from fastmr.operators.aggregators import Sum
from fastmr.operators.mappers import Words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    formats.add_text_options(parser)
    options.add_job_options(parser)


def run(arguments: argparse.Namespace) -> None:
    run_native(arguments, TextInput(**formats.decoding_of(arguments)), Words(), Sum())
