"""Measure the effect of each of fastmr's tuning settings, one at a time."""

import sys
from dataclasses import replace

from bench import answers, machine, options, report
from bench.contenders import Contender, fastmr, job
from bench.inputs import Store
from bench.peers import MEMORY
from bench.runner import Outcome, log, race

COUNTERS = ("Spilled Records", "Map output materialized bytes")
BUFFER = "mapreduce.task.io.sort.mb"
PERCENT = "mapreduce.map.sort.spill.percent"
FACTOR = "mapreduce.task.io.sort.factor"
COMPRESS = "mapreduce.map.output.compress"


def _shuffle(label: str, *settings: str, memory: str = MEMORY) -> Contender:
    arguments = (*job("shuffle"), *(word for setting in settings for word in ("-D", setting)))
    return replace(fastmr(label, arguments, "records.txt", answers.SAME_LINES, memory), factor=0.2)


def _words(label: str, name: str) -> Contender:
    return replace(fastmr(label, job(name), "text.txt", answers.WORD_COUNTS), factor=0.05)


def _visits(reducers: int) -> Contender:
    arguments = (*job("visits"), "--reducers", str(reducers))
    return replace(fastmr(str(reducers), arguments, "events.tsv", answers.VISITS), factor=0.1)


# Name: the setting, the workload, and a contender for each value.
SWEEPS: dict[str, tuple[str, str, list[Contender]]] = {
    "memory": (
        "`--memory`",
        "A shuffle of records",
        [_shuffle(size, memory=size) for size in ("128M", "256M", "512M", "1G")],
    ),
    "buffer": (
        f"`{BUFFER}`",
        "A shuffle of records",
        [_shuffle(str(mb), f"{BUFFER}={mb}") for mb in (2, 8, 32, 128)],
    ),
    # The next two matter only when a map spills many times, so their buffers are small.
    "spill-percent": (
        f"`{PERCENT}`",
        "A shuffle of records through a 16 MB buffer",
        [_shuffle(str(p), f"{BUFFER}=16", f"{PERCENT}={p}") for p in (0.5, 0.8, 0.95)],
    ),
    "merge-factor": (
        f"`{FACTOR}`",
        "A shuffle of records through a 4 MB buffer",
        [_shuffle(str(n), f"{BUFFER}=4", f"{FACTOR}={n}") for n in (2, 10, 100)],
    ),
    "codec": (
        "Spill codec",
        "A shuffle of records",
        [
            _shuffle("default"),
            _shuffle("none", f"{COMPRESS}=false"),
            *(_shuffle(c, f"{COMPRESS}=true", f"{COMPRESS}.codec={c}") for c in ("lz4", "snappy")),
        ],
    ),
    "combiner": (
        "Combiner",
        "Word count with a Python mapper and reducer",
        [
            _words("none", "words_uncombined"),
            _words("Python", "words_python_combiner"),
            _words("`Sum()`", "words_native_combiner"),
        ],
    ),
    "reducers": ("`--reducers`", "The visits job", [_visits(n) for n in (1, 2, 8, 32)]),
}


def _cells(contender: Contender, outcome: Outcome) -> list[str]:
    counts = [f"{outcome.counters[n]:,}" if n in outcome.counters else "" for n in COUNTERS]
    return [contender.label, report.seconds(outcome), report.memory(outcome), *counts]


def _section(setting: str, workload: str, outcomes: dict[Contender, Outcome]) -> str:
    size = next(iter(outcomes.values())).input_bytes or 0
    rows = (_cells(*pair) for pair in outcomes.items())
    table = report.table(["Value", "Time", "Peak memory", *COUNTERS], rows)
    return f"## {setting}\n\n{workload}, {size / 1e6:,.1f} MB.\n\n{table}"


def main() -> int:
    args = options.parser("bench.tuning", __doc__, SWEEPS).parse_args()
    chosen = [name for name in SWEEPS if not args.only or name in args.only]
    if args.list:
        print(*chosen, sep="\n")
        return 0

    machine.pin()
    args.out.mkdir(parents=True, exist_ok=True)
    sections: list[str] = []
    entries: list[dict[str, object]] = []
    everything: list[Outcome] = []
    for name in chosen:
        log(name)
        setting, workload, contenders = SWEEPS[name]
        outcomes = race(contenders, Store(args.data, args.scale), args.repeat)
        sections.append(_section(setting, workload, outcomes))
        entries += ({"name": name, **report.runs(*pair)} for pair in outcomes.items())
        everything += outcomes.values()

    budget = f"`--memory` is {MEMORY} unless it is the setting measured."
    run = report.conditions(args.scale, args.repeat, everything, budget)
    report.write_json(args.out / "tuning.json", run, entries)
    text = "\n".join([*sections, report.footer(run)])
    (args.out / "tuning.md").write_text(text, encoding="utf-8")
    print(text)
    return int(any(outcome.broken for outcome in everything))


if __name__ == "__main__":
    sys.exit(main())
