"""The options that say how a command reads its input and writes its output."""

import argparse
from typing import Any

from fastmr.formats.encodings import checked_encoding
from fastmr.formats.text_output import TextOutput


def add_text_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading text")
    decoding = group.add_mutually_exclusive_group()
    decoding.add_argument("--encoding", metavar="NAME", help="the input's encoding (utf-8)")
    decoding.add_argument("--bytes", action="store_true", help="read bytes, and decode nothing")
    group.add_argument(
        "--errors",
        metavar="HANDLER",
        help="what to do with bytes that do not decode: strict (the default), replace, ignore "
        "or surrogateescape",
    )


def decoding_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The arguments for an input format that the text options stand for."""
    try:
        checked_encoding(arguments.encoding or "utf-8", arguments.errors or "strict")
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    decoding = {name: value for name in ("encoding", "errors") if (value := vars(arguments)[name])}
    return {**decoding, "encoding": None} if arguments.bytes else decoding


def text_output(arguments: argparse.Namespace) -> TextOutput:
    """Bytes that were escaped on the way in go out as they came."""
    escaped = arguments.errors in ("surrogateescape", "surrogatepass")
    return TextOutput(errors=arguments.errors if escaped else "strict")
