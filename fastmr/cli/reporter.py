"""What job commands tell standard error."""

import argparse
import os
import sys

from fastmr.driver import Result
from fastmr.scheduling.journal import Event
from fastmr.sizes import format_size


def add_reporting_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("watching the job")
    group.add_argument(
        "--quiet",
        action=argparse.BooleanOptionalAction,
        help="print no plan and no counters (they are printed unless output is standard output)",
    )


class Reporter:
    """Listens to a job's journal, and tells standard error."""

    def __init__(self, arguments: argparse.Namespace, quiet_by_default: bool = False) -> None:
        self._quiet = quiet_by_default if arguments.quiet is None else arguments.quiet

    def __enter__(self) -> "Reporter":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        pass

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
