"""A row of the table, and how it is judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from bench.contenders import Contender
from bench.runner import OK, Outcome

PEAK_MIB = 640  # 1.25 times the budget.
SAME_MEMORY = 1.1  # The allowance for noise where two peaks should be equal.

Metric = Literal["speed", "time", "added memory"]


@dataclass(frozen=True)
class Row:
    """fastmr against the fastest of its rivals.

    The figure is, by `metric`: how many times as fast fastmr is; how many times as long it takes;
    or how many MiB more it holds. Only for "speed" is more better.
    """

    name: str
    title: str
    group: str  # The contenders of one group's rows are interleaved, and shared between them.
    subject: Contender
    rivals: tuple[Contender, ...]
    metric: Metric = "speed"
    must: float | None = None
    aim: float | None = None
    memory: Literal["budget", "same", "free"] = "budget"
    rounds: int = 1  # Multiplies --repeat, for a row so short that it is noisy.

    @property
    def contenders(self) -> tuple[Contender, ...]:
        return self.subject, *self.rivals

    def reaches(self, figure: float, target: float | None) -> bool:
        if target is None:
            return False
        return figure >= target if self.metric == "speed" else figure <= target


@dataclass(frozen=True)
class Verdict:
    row: Row
    ours: Outcome
    rivals: dict[str, Outcome]
    best: str | None  # The label of the fastest rival that ran.
    figure: float | None
    met: bool | None  # None where there is no figure or no target.
    summary: str


def judge(row: Row, outcomes: Mapping[Contender, Outcome]) -> Verdict:
    ours = outcomes[row.subject]
    rivals = {rival.label: outcomes[rival] for rival in row.rivals}
    ran = [label for label, outcome in rivals.items() if outcome.status == OK]
    best = min(ran, key=lambda label: rivals[label].median, default=None)
    if ours.status != OK or best is None:
        summary = "not compared" if ours.status == OK else ours.status
        return Verdict(row, ours, rivals, best, None, None, summary)

    theirs = rivals[best]
    figure = {
        "speed": theirs.median / ours.median,
        "time": ours.median / theirs.median,
        "added memory": ours.peak_mib - theirs.peak_mib,
    }[row.metric]
    limit = {
        "budget": PEAK_MIB,
        "same": min(PEAK_MIB, SAME_MEMORY * theirs.peak_mib),
        "free": float("inf"),
    }[row.memory]
    met: bool | None
    if ours.peak_mib > limit:
        met, summary = False, "no: memory"
    elif row.must is None:
        met, summary = None, "no target"
    elif row.reaches(figure, row.must):
        met, summary = True, "yes, and aim" if row.reaches(figure, row.aim) else "yes"
    else:
        met, summary = False, "no"
    if len(ran) < len(rivals):
        summary += f" ({len(ran)} of {len(rivals)} peers)"
    return Verdict(row, ours, rivals, best, figure, met, summary)
