"""Print files and output directories as text.

A pairs file is printed as TextOutput would have written it, and any other file as it is. A
directory stands for the files in and below it whose names do not start with _ or a dot.

  fastmr cat counts/ | head
"""

import argparse
import shutil
import sys
from contextlib import closing

from fastmr.core.control import Control
from fastmr.core.errors import BadInput, FastmrError
from fastmr.core.files import OutputFile
from fastmr.core.keys import KeyCodec
from fastmr.core.values import ValueCodec
from fastmr.formats.base import InputFile
from fastmr.formats.listing import STANDARD_INPUT, UNKNOWN_SIZE, list_files
from fastmr.formats.pairs import PairsInput, is_pairs_file
from fastmr.formats.text_writer import TextWriter
from fastmr.settings import RECURSIVE, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, directory or glob")
    parser.add_argument(
        "--allow-pickle", action="store_true", help="read pickled objects, which can run any code"
    )


def run(arguments: argparse.Namespace) -> None:
    settings = Settings({RECURSIVE.name: True})
    for file in [file for path in arguments.paths for file in list_files(path, settings)]:
        if file.size == UNKNOWN_SIZE:
            piped = "standard input" if file.path == STANDARD_INPUT else file.name
            raise BadInput(f"{piped} is not a regular file")
        if is_pairs_file(file.path):
            _print_pairs(file, PairsInput(allow_pickle=arguments.allow_pickle), settings)
        else:
            with open(file.path, "rb") as text:
                shutil.copyfileobj(text, sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _print_pairs(file: InputFile, pairs: PairsInput, settings: Settings) -> None:
    control = Control()
    writer = TextWriter(
        OutputFile(sys.stdout.fileno(), control),
        KeyCodec(ValueCodec()),
        separator=b"\t",
        encoding="utf-8",
        errors="backslashreplace",
    )
    with closing(pairs.read(pairs.whole_split(file, settings), control)) as source:
        try:
            for key, value in source:
                writer.put(key, value)
        except (FastmrError, ImportError, AttributeError) as error:
            raise BadInput(f"{source.place()}: {error}") from None
        finally:
            writer.finish()
