"""Run a stage's maps and then its reducers, on whatever executor it is given."""

import math
import time
from collections import deque
from typing import NamedTuple, Protocol

from fastmr.core.runs import Spill
from fastmr.counters import Tally, add_tally, count
from fastmr.errors import JobFailed
from fastmr.scheduling.committer import Committer
from fastmr.scheduling.journal import Journal
from fastmr.scheduling.plan import MapWork, cut
from fastmr.tasks.manifest import write_manifest
from fastmr.tasks.stage import MAP, REDUCE, Attempt, Failure, Outcome, Rest, Success, Task

# A small job that has taken this long in one worker is not small.
_UBER_SECONDS = 0.5
_SHORTEST_SHARE_SECONDS = 0.1


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many attempts it can run at once."""

    def start(self, attempt: Attempt) -> None: ...

    def wait(self, timeout: float | None) -> list[Outcome]:
        """The attempts that have ended. It may return none, also before the timeout."""

    def ask_for_work(self, attempt: Attempt) -> None:
        """Tell a map that workers are idle, so that it may end early with a Rest."""

    def close(self) -> None:
        """Kill what is still running, and return once it has gone."""


class Schedule(NamedTuple):
    """`in_turn` is uber mode, which a slow job leaves unless it `stays_in_turn`."""

    job_id: str
    maps: list[MapWork]
    reducers: int
    manifest: str
    in_turn: bool
    stays_in_turn: bool
    may_recut: bool


class Scheduler:
    def __init__(
        self, schedule: Schedule, executor: Executor, committer: Committer, journal: Journal
    ) -> None:
        self._schedule = schedule
        self._executor = executor
        self._committer = committer
        self._journal = journal
        self._counters: Tally = {}
        self._waiting: deque[Task] = deque()
        self._running: dict[str, Attempt] = {}
        self._asked: set[str] = set()
        self._map_work: list[MapWork] = []
        self._spills: dict[int, tuple[Spill, ...]] = {}
        self._in_turn_until = 0.0
        if schedule.in_turn:
            seconds = math.inf if schedule.stays_in_turn else _UBER_SECONDS
            self._in_turn_until = time.monotonic() + seconds

    def run(self) -> tuple[Tally, list[int]]:
        """Returns the counters, and the numbers of the tasks that wrote output, in its order."""
        for work in self._schedule.maps:
            self._add_map(work)
        # The longest first, so that none of them is left to run alone at the end.
        self._waiting = deque(sorted(self._waiting, key=_longest_first))
        self._run_waiting()
        in_order = sorted(range(len(self._map_work)), key=lambda n: self._map_work[n][:2])
        count(self._counters, TOTAL_LAUNCHED_MAPS=len(in_order), MAP_INPUT_RECORDS=0)
        if not self._schedule.reducers:
            return self._counters, in_order

        write_manifest(self._schedule.manifest, (self._spills[number] for number in in_order))
        partitions = range(self._schedule.reducers)
        self._waiting += (Task(self._schedule.job_id, REDUCE, number) for number in partitions)
        self._run_waiting()
        count(self._counters, TOTAL_LAUNCHED_REDUCES=len(partitions))
        return self._counters, list(partitions)

    def _add_map(self, work: MapWork) -> None:
        number = len(self._map_work)
        self._map_work.append(work)
        self._waiting.append(Task(self._schedule.job_id, MAP, number, work.feed, work.split))

    def _run_waiting(self) -> None:
        while self._waiting or self._running:
            in_turn_for = self._in_turn_until - time.monotonic()
            slots = 1 if in_turn_for > 0 else self._executor.slots
            while self._waiting and len(self._running) < slots:
                self._start(self._waiting.popleft())
            if len(self._running) + len(self._waiting) < self._executor.slots:
                self._ask_for_work()
            for outcome in self._executor.wait(in_turn_for if 0 < in_turn_for < math.inf else None):
                del self._running[outcome.attempt.id]
                if isinstance(outcome, Failure):
                    self._fail(outcome)
                else:
                    self._accept(outcome)

    def _writes_output(self, task: Task) -> bool:
        return task.kind == REDUCE or not self._schedule.reducers

    def _start(self, task: Task) -> None:
        attempt = Attempt(task, map_outputs=self._schedule.manifest)
        if self._writes_output(task):
            attempt = attempt._replace(directory=self._committer.setup_task(attempt))
        split = task.split and (task.split.file.name, task.split.start, task.split.length)
        self._journal.record("attempt_started", attempt=attempt.id, split=split)
        self._running[attempt.id] = attempt
        self._executor.start(attempt)

    def _ask_for_work(self) -> None:
        if self._schedule.may_recut and self._in_turn_until != math.inf:
            for attempt in self._running.values():
                if attempt.task.kind == MAP and attempt.id not in self._asked:
                    self._asked.add(attempt.id)
                    self._executor.ask_for_work(attempt)

    def _accept(self, success: Success) -> None:
        attempt, task = success.attempt, success.attempt.task
        if self._writes_output(task):
            self._committer.commit_task(attempt)
        else:
            self._spills[task.number] = success.spills
        add_tally(self._counters, success.counters)
        self._journal.record(
            "attempt_succeeded",
            attempt=attempt.id,
            counters=[(*counter, amount) for counter, amount in success.counters.items()],
            spills=success.spills,
            rest=success.rest,
        )
        if success.rest:
            self._share(self._map_work[task.number], success.rest)

    def _share(self, work: MapWork, rest: Rest) -> None:
        self._in_turn_until = 0
        pieces = min(self._executor.slots, math.ceil(rest.seconds / _SHORTEST_SHARE_SECONDS))
        unread = work.split._replace(start=rest.start, length=rest.length)
        for split in cut(unread, math.ceil(rest.length / pieces)):
            self._add_map(work._replace(start=split.start, split=split))

    def _fail(self, failure: Failure) -> None:
        if self._writes_output(failure.attempt.task):
            self._committer.abort_task(failure.attempt)
        self._journal.record("attempt_failed", attempt=failure.attempt.id, error=failure.message)
        raise JobFailed(failure.message, failure.details) from failure.error


def _longest_first(task: Task) -> int:
    return -task.split.length if task.split else 0
