"""Results as JSON and as Markdown."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

from bench import machine
from bench.contenders import Contender
from bench.runner import OK, Outcome
from bench.targets import PEAK_MIB, SAME_MEMORY, Metric, Verdict

METHOD = (
    "Times are medians of whole-process wall time, with the contenders interleaved, the input in"
    " the page cache and dirty pages written out before each run. Memory is the highest sampled"
    " sum of resident sizes over the process tree. Every output is checked against an answer"
    " worked out without fastmr."
)
TABLE_METHOD = (
    "The ratio is against the fastest peer that ran, and the targets are set for scale 1. Hadoop,"
    " PySpark and the tenfold inputs run once. The rows for `fastmr.sorted` on tuples and for"
    " `Sorter` time the sort and the iteration inside the process, and their memory includes the"
    f" caller's items. Every other row is met only within {PEAK_MIB} MiB, and a tenfold row only"
    f" within {SAME_MEMORY} times the memory of the smaller run."
)
PROSE = {
    "text.txt": "The prose is the GCIDE dictionary.",
    "text-zipf.txt": "The prose is drawn from a seeded Zipf vocabulary: dict-gcide was absent.",
}


def conditions(
    scale: float, repeat: int, outcomes: Iterable[Outcome], *method: str
) -> dict[str, Any]:
    """What a reader needs in order to weigh the figures."""
    inputs = {outcome.input for outcome in outcomes}
    return {
        "date": date.today().isoformat(),
        "scale": scale,
        "repeat": repeat,
        "machine": machine.describe(),
        "versions": machine.versions(),
        "method": " ".join([METHOD, *method, *(PROSE[name] for name in PROSE if name in inputs)]),
    }


def footer(run: Mapping[str, Any]) -> str:
    host = "{processor}, {cores} cores, {memory_gib} GiB, {system}".format_map(run["machine"])
    versions = ", ".join(f"{name} {found or 'missing'}" for name, found in run["versions"].items())
    return (
        f"Scale {run['scale']:g}, repeat {run['repeat']}, {run['date']}. {run['method']}\n\n"
        f"Machine: {host}.\n\nVersions: {versions}.\n"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def seconds(outcome: Outcome) -> str:
    if outcome.status != OK:
        return outcome.status
    return f"{outcome.median:.{3 if outcome.median < 1 else 2}f} s"


def memory(outcome: Outcome) -> str:
    """Blank also for a run that ended before the first sample."""
    return f"{outcome.peak_mib:.0f} MiB" if outcome.status == OK and outcome.peak_mib else ""


def figure(metric: Metric, value: float | None) -> str:
    if value is None:
        return ""
    if metric == "added memory":
        return f"{round(value):+} MiB"
    return f"{value:.2f}x {'as fast' if metric == 'speed' else 'the time'}"


def _target(metric: Metric, value: float | None) -> str:
    if value is None:
        return ""
    return {"speed": "≥ {:g}x", "time": "≤ {:g}x", "added memory": "≤ {:g} MiB"}[metric].format(
        value
    )


def _rival(label: str, outcome: Outcome) -> str:
    peak = memory(outcome)
    return f"{label}: {seconds(outcome)}" + (f" ({peak})" if peak else "")


def _cells(verdict: Verdict) -> list[str]:
    row, size = verdict.row, verdict.ours.input_bytes or 0
    return [
        row.title,
        f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size:,} B",
        seconds(verdict.ours),
        "; ".join(_rival(*rival) for rival in verdict.rivals.items()),
        figure(row.metric, verdict.figure),
        _target(row.metric, row.must),
        _target(row.metric, row.aim),
        verdict.summary,
        memory(verdict.ours),
    ]


def markdown(verdicts: Iterable[Verdict], run: Mapping[str, Any]) -> str:
    times = ("Workload", "Input", "fastmr", "Compared with")
    header = (*times, "Ratio", "Must", "Aim", "Met", "Peak memory")
    return f"{table(header, map(_cells, verdicts))}\n{footer(run)}"


def runs(contender: Contender, outcome: Outcome) -> dict[str, Any]:
    return {"label": contender.label, "command": contender.command, **asdict(outcome)}


def entry(verdict: Verdict) -> dict[str, Any]:
    row = verdict.row
    return {
        **{name: getattr(row, name) for name in ("name", "title", "metric", "must", "aim")},
        "figure": verdict.figure,
        "against": verdict.best,
        "met": verdict.met,
        "summary": verdict.summary,
        "fastmr": runs(row.subject, verdict.ours),
        "rivals": [runs(rival, verdict.rivals[rival.label]) for rival in row.rivals],
    }


def write_json(path: Path, run: Mapping[str, Any], rows: Iterable[dict[str, Any]]) -> None:
    path.write_text(json.dumps({**run, "rows": list(rows)}, indent=1) + "\n")
