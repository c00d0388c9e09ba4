"""The options that job commands share, and how those commands report."""

import argparse
import os
import sys
from collections.abc import Iterable
from typing import Any

from fastmr import settings
from fastmr.driver import Resources, Result, Run
from fastmr.formats.base import InputFormat
from fastmr.formats.encodings import checked_encoding
from fastmr.formats.text import TextOutput
from fastmr.operators.base import NativeMapper, NativeReducer
from fastmr.scheduling.journal import Event
from fastmr.settings import Setting
from fastmr.sizes import format_size
from fastmr.tasks.stage import Feed, Recipe


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a file, directory or glob; - is standard input"
    )
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="a new directory")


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


def add_job_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running the job")
    group.add_argument(
        "--memory", metavar="SIZE", help="the budget for all processes (a quarter of the RAM)"
    )
    group.add_argument("--workers", type=int, metavar="N", help="tasks at once (one for each core)")
    group.add_argument("--reducers", metavar="N", help="reduce tasks (by the input's size)")
    group.add_argument(
        "--scratch", metavar="DIR", help="for temporary files (FASTMR_SCRATCH, or one on disk)"
    )
    group.add_argument("--overwrite", action="store_true", help="replace earlier output")
    group.add_argument(
        "-D",
        dest="settings",
        action="append",
        default=[],
        type=setting_pair,
        metavar="NAME=VALUE",
        help=f"a setting under its Hadoop name, such as {settings.SORT_MB.name}=50, or your own",
    )
    group.add_argument(
        "-conf",
        "--conf",
        action="append",
        default=[],
        metavar="FILE",
        help="settings in Hadoop's XML; -D wins over them",
    )
    for names, meaning in [
        (["-files", "--files"], "files for the cache, each PATH or PATH#ALIAS"),
        (["-archives", "--archives"], "zip or tar files to unpack into the cache"),
        (["--modules", "-libjars"], "Python modules, packages and zips that tasks may import"),
    ]:
        group.add_argument(
            *names, action="extend", type=comma_list, default=[], metavar="LIST", help=meaning
        )
    group.add_argument(
        "--quiet",
        action=argparse.BooleanOptionalAction,
        help="print no plan and no counters (they are printed unless output is standard output)",
    )


def comma_list(text: str) -> list[str]:
    return [item for item in text.split(",") if item]


def setting_pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def settings_of(arguments: argparse.Namespace, more: Iterable[Setting] = ()) -> dict[str, object]:
    """A name that is repeated, under any alias, takes its last value."""
    given: dict[str, object] = {}
    reducers = [] if arguments.reducers is None else [(settings.REDUCERS.name, arguments.reducers)]
    for name, value in [*arguments.settings, *reducers]:
        given.pop(name, None)
        given[name] = value
    if not (arguments.conf or any("${" in value for _, value in arguments.settings)):
        return given
    from fastmr.hadoop_xml import read_configuration  # Slow to import.

    rows = (*settings.TABLE.values(), *more)
    current_names = {alias: row.name for row in rows for alias in row.aliases}
    return {**read_configuration(arguments.conf, given, current_names)}


def resources_of(arguments: argparse.Namespace) -> Resources:
    return Resources(
        arguments.memory,
        arguments.workers,
        arguments.scratch,
        files=arguments.files,
        archives=arguments.archives,
        modules=arguments.modules,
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


class Reporter:
    """Listens to a job's journal, and tells standard error."""

    def __init__(self, quiet: bool | None) -> None:
        self._quiet = quiet

    def __call__(self, event: Event) -> None:
        if event["event"] == "notice":
            print(f"fastmr: {event['text']}", file=sys.stderr)
        elif event["event"] == "stage_started" and not self._quiet:
            print(_choices(event), file=sys.stderr)

    def finish(self, result: Result) -> None:
        if not self._quiet:
            for number, step in enumerate(result.steps if len(result.steps) > 1 else ()):
                taken = step["MAP_INPUT_RECORDS"]
                given = step.get("REDUCE_OUTPUT_RECORDS", step["MAP_OUTPUT_RECORDS"])
                print(f"Step {number + 1}: {taken} records in, {given} out", file=sys.stderr)
            print(f"Finished in {result.seconds:.2f} s\n{result.counters}", file=sys.stderr)


def _choices(event: Event) -> str:
    options = event["options"]
    name = f" {event['name']!r}" if event["name"] else ""
    uber = ", uber mode" if event["uber"] else ""
    return (
        f"Running {event['stage_id']}{name}: maps {event['maps']}, reducers {event['reducers']}, "
        f"workers {event['workers']} ({event['executor']}{uber})\n"
        f"  memory {format_size(event['memory'])}, sort buffer {format_size(options['ring_bytes'])}"
        f", spill codec {options['codec']}, scratch {os.path.dirname(event['scratch'])}"
    )


def run_native(
    arguments: argparse.Namespace,
    input_format: InputFormat,
    mapper: NativeMapper,
    reducer: NativeReducer,
) -> None:
    reporter = Reporter(arguments.quiet)
    with Run(None, settings_of(arguments), resources_of(arguments), [reporter]) as run:
        run.add_paths(arguments.inputs, Feed(input_format, mapper))
        recipe = Recipe(
            reducer=reducer,
            reducers=run.settings[settings.REDUCERS],
            output_format=text_output(arguments),
        )
        result = run.execute([recipe], run.directory(arguments.output, arguments.overwrite))
    reporter.finish(result)
