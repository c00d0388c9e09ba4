"""The fastmr command. Each subcommand is a module with add_arguments() and run()."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from fastmr import __version__
from fastmr.core.errors import FastmrError
from fastmr.errors import JobFailed

COMMANDS = {
    "run": "run the job that a Python file defines",
    "wordcount": "count words",
    "aggregate": "group delimited rows, and sum, count or average their columns",
    "sort": "sort lines, as LC_ALL=C sort -s does",
    "gen": "write seeded records to sort",
    "validate": "check that sorted records are in order, and that none was lost",
}


class _Terminated(KeyboardInterrupt):
    """SIGTERM cleans up as Ctrl-C does."""


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    name = _overview().parse_args(words[:1]).command
    command = import_module(f"fastmr.cli.{name}")
    parser = argparse.ArgumentParser(
        prog=f"fastmr {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_arguments(parser)
    # argparse reads -t= as -t with nothing, and intermixed parsing loses what follows --.
    words = ["-t==" if word == "-t=" else word for word in words[1:]]
    arguments = (parser.parse_args if "--" in words else parser.parse_intermixed_args)(words)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _terminate)
    try:
        return command.run(arguments) or 0
    except argparse.ArgumentTypeError as error:
        parser.error(str(error))
    except (JobFailed, FastmrError) as error:
        print(f"fastmr {name}: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python's last flush would complain.
        return 128 + signal.SIGPIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"fastmr {name}: {where}{error.strerror or error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as error:
        print(f"fastmr {name}: interrupted", file=sys.stderr)
        return 128 + (error.args[0] if isinstance(error, _Terminated) else int(signal.SIGINT))


def _terminate(number: int, _: object) -> None:
    raise _Terminated(number)


def _overview() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<11}{purpose}" for name, purpose in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="fastmr",
        usage="fastmr COMMAND [ARGUMENT ...]",
        description=f"MapReduce over files larger than memory.\n\ncommands:\n{listing}",
        epilog="fastmr COMMAND --help describes a command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"fastmr {__version__}")
    return parser
