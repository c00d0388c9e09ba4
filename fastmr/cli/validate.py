"""Check that lines are in the order of `LC_ALL=C sort`, and print their count and checksum.

The checksum does not depend on the order. To check that no line was lost or changed, give the
unsorted input, or what `fastmr gen` printed.

  fastmr validate sorted.txt --input records.txt
  fastmr validate parts/ --count 1000 --checksum 0123456789abcdef
"""

import argparse
import re

from fastmr.core.errors import BadInput
from fastmr.formats.listing import list_files
from fastmr.records import Digest, digest_of
from fastmr.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sorted",
        metavar="SORTED",
        help="a file, or a directory or glob of parts, read in name order; - is standard input",
    )
    group = parser.add_argument_group("what to compare it with")
    group.add_argument(
        "--input",
        dest="inputs",
        action="extend",
        nargs="+",
        default=[],
        metavar="ORIGINAL",
        help="the files, directories or globs that were sorted",
    )
    group.add_argument("--count", type=int, metavar="N", help="the number of lines")
    group.add_argument("--checksum", type=_checksum, metavar="HEX", help="their checksum")


def _checksum(text: str) -> int:
    if not re.fullmatch(r"[0-9a-fA-F]{1,16}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not up to 16 hexadecimal digits")
    return int(text, 16)


def run(arguments: argparse.Namespace) -> None:
    parts = list_files(arguments.sorted, Settings())
    originals = [file for pattern in arguments.inputs for file in list_files(pattern, Settings())]
    found = digest_of(parts, check_order=True)
    print(found, flush=True)
    _compare(found, arguments.count, arguments.checksum, "given")
    if arguments.inputs:
        original = digest_of(originals, check_order=False)
        _compare(found, original.count, original.checksum, "of the input")


def _compare(found: Digest, count: int | None, checksum: int | None, whose: str) -> None:
    if count not in (None, found.count):
        raise BadInput(
            f"lines were lost or added: the count is {found.count}, not the {count} {whose}"
        )
    if checksum not in (None, found.checksum):
        raise BadInput(
            f"lines were changed: the checksum is {found.checksum:016x}, "
            f"not the {checksum:016x} {whose}"
        )
