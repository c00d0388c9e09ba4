"""Run a stage's maps and then its reducers, on whatever executor it is given."""

import math
import os
import time
from collections import defaultdict, deque
from typing import NamedTuple, Protocol

from fastmr.counters import Tally, add_tally, count
from fastmr.errors import JobFailed
from fastmr.formats.base import InputFile, Split
from fastmr.scheduling.committer import Committer
from fastmr.scheduling.journal import Journal
from fastmr.scheduling.plan import MapWork, cut
from fastmr.tasks.manifest import write_manifest
from fastmr.tasks.stage import MAP, REDUCE, SAMPLE, Attempt, Failure, Outcome, Rest, Success, Task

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

    stage_id: str
    files: list[tuple[int, Split]]
    maps: list[MapWork]
    total_order: bool
    reducers: int
    manifest: str
    in_turn: bool
    stays_in_turn: bool
    may_recut: bool


class Done(NamedTuple):
    """`spools` are the parts that stayed in scratch, in order."""

    counters: Tally
    step_counters: dict[int, Tally]
    spools: list[InputFile]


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
        self._step_counters: dict[int, Tally] = defaultdict(dict)
        self._won: dict[tuple[str, int], Success] = {}
        self._bounds: list[bytes] | None = None
        self._in_turn_until = 0.0
        if schedule.in_turn:
            seconds = math.inf if schedule.stays_in_turn else _UBER_SECONDS
            self._in_turn_until = time.monotonic() + seconds

    def run(self) -> Done:
        schedule = self._schedule
        if schedule.total_order and schedule.reducers > 1:
            self._waiting.append(Task(schedule.stage_id, SAMPLE, 0, tuple(schedule.files)))
            self._run_waiting()
            self._bounds = self._won[SAMPLE, 0].bounds

        for work in schedule.maps:
            self._add_map(work)
        # The longest first, so that none of them is left to run alone at the end.
        self._waiting = deque(sorted(self._waiting, key=_longest_first))
        self._run_waiting()
        in_order = sorted(range(len(self._map_work)), key=lambda n: self._map_work[n][:2])
        last = maps = [self._won[MAP, number] for number in in_order]
        count(self._counters, TOTAL_LAUNCHED_MAPS=len(maps), MAP_INPUT_RECORDS=0)
        self._committer.put_in_order(success.attempt.task for success in maps)

        if schedule.reducers:
            write_manifest(schedule.manifest, (success.spills for success in maps))
            self._waiting += (Task(schedule.stage_id, REDUCE, n) for n in range(schedule.reducers))
            self._run_waiting()
            last = [self._won[REDUCE, number] for number in range(schedule.reducers)]
            count(self._counters, TOTAL_LAUNCHED_REDUCES=len(last))
            self._committer.put_in_order(success.attempt.task for success in last)
            for success in maps:
                for spill in success.spills:
                    os.unlink(spill.path)
        return Done(self._counters, self._step_counters, [s.spool for s in last if s.spool])

    def _add_map(self, work: MapWork) -> None:
        number = len(self._map_work)
        self._map_work.append(work)
        self._waiting.append(Task(self._schedule.stage_id, MAP, number, ((work.feed, work.split),)))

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

    def _start(self, task: Task) -> None:
        attempt = Attempt(task, bounds=self._bounds, map_outputs=self._schedule.manifest)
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
        if task.kind == SAMPLE:
            self._committer.abort_task(attempt)
        else:
            self._committer.commit_task(attempt)
        self._won[task.kind, task.number] = success._replace(counters={}, step_counters={})
        add_tally(self._counters, success.counters)
        for step, tally in success.step_counters.items():
            add_tally(self._step_counters[step], tally)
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
        self._committer.abort_task(failure.attempt)
        self._journal.record("attempt_failed", attempt=failure.attempt.id, error=failure.message)
        raise JobFailed(failure.message, failure.details) from failure.error


def _longest_first(task: Task) -> int:
    return -task.split.length if task.split else 0
