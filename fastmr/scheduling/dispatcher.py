"""See tasks through their attempts: start them, retry them, and let only one of each win."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from fastmr import machine, settings
from fastmr.counters import Tally, as_rows, count
from fastmr.scheduling.committer import Committer
from fastmr.scheduling.executor import Executor
from fastmr.scheduling.flights import Flight
from fastmr.scheduling.journal import Journal
from fastmr.scheduling.retries import Retries
from fastmr.scheduling.speculation import Speculator
from fastmr.scheduling.transcripts import Transcripts
from fastmr.tasks.reports import Failure, Outcome, Printed, Progress, Success
from fastmr.tasks.stage import KIND_NAMES, MAP, SAMPLE, Attempt, Stage, Task

# From a failure and what its attempt printed to what a debug script has to add.
Debugger = Callable[[Failure, Mapping[str, str]], str]


class Dispatcher:
    """Attempts are made from the `template`. `counters` count those that did not win, and
    `mended` holds the errors that retries got past."""

    def __init__(
        self,
        stage: Stage,
        executor: Executor,
        committer: Committer,
        journal: Journal,
        transcripts: Transcripts,
        debugger: Debugger,
    ) -> None:
        self.template = Attempt(Task("", "", 0))
        self.flights: dict[str, Flight] = {}
        self.counters: Tally = {}
        self.mended: list[str] = []
        self.slots = executor.slots
        self._stage = stage
        self._executor = executor
        self._committer = committer
        self._journal = journal
        self._transcripts = transcripts
        self._debugger = debugger
        self._waiting: dict[str, tuple[Task, int]] = {}
        self._again: dict[str, tuple[Task, int]] = {}
        self._tries: Counter[str] = Counter()
        self._retries: dict[str, Retries] = {}
        self._speculators = {side: Speculator(stage.settings) for side in ("map", "reduce")}
        self._slots_until_done: dict[str, int] = {}
        self._memory_kills = machine.memory_kills()

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._again or self.flights)

    @property
    def has_idle_slots(self) -> bool:
        return len(self.flights) + len(self._waiting) + len(self._again) < self._usable_slots()

    def add(self, task: Task, size: int = 0) -> None:
        self._waiting[task.id] = task, size

    def remove(self, task: Task, reason: str) -> None:
        """Kill its attempts, and make no more."""
        for known in (self._waiting, self._again, self._retries, self._slots_until_done):
            known.pop(task.id, None)
        for flight in self._flights_of(task):
            self._kill(flight, reason)

    def fill(self, most: int | None = None) -> None:
        slots = min(most or self.slots, self._usable_slots())
        while (queue := self._again or self._waiting) and len(self.flights) < slots:
            task, _ = queue[next(iter(queue))]
            if not self._has_room(task):
                return
            self._start(*queue.pop(task.id))
        if self.flights and len(self.flights) < slots and self._executor.isolates:
            task = next(iter(self.flights.values())).attempt.task
            may = self._stage.settings[settings.SPECULATIVE[task.side]] and self._has_room(task)
            if may and (slow := self._speculators[task.side].straggler(self.flights.values())):
                self._start(slow.attempt.task, slow.size)

    def ask_for_work(self) -> None:
        """A task that has failed keeps its splits, by which its bad records are numbered."""
        for flight in self.flights.values():
            attempt = flight.attempt
            if attempt.task.kind == MAP and not (flight.was_asked_for_work or attempt.suspects):
                flight.was_asked_for_work = True
                self._executor.ask_for_work(attempt)

    def outcomes(self, timeout: float) -> Iterator[Outcome]:
        """Each has to be given to accept() or refuse() before the next is taken."""
        for report in self._executor.wait(timeout):
            if isinstance(report, Printed):
                self._transcripts.hear(report)
            elif isinstance(report, Progress):
                if flight := self.flights.get(report.attempt_id):
                    flight.hear(report)
            elif report.attempt.id in self.flights:
                yield report

    def accept(self, success: Success) -> None:
        attempt = success.attempt
        flight = self.flights.pop(attempt.id)
        self._transcripts.end(attempt.id)
        self.remove(attempt.task, "another attempt finished first")
        if attempt.task.kind == SAMPLE:
            self._committer.abort_task(attempt)
        else:
            self._committer.commit_task(attempt)
            self._speculators[attempt.task.side].finished(flight)
        self._journal.record(
            "attempt_succeeded",
            attempt=attempt.id,
            counters=as_rows(success.counters),
            **success.observations._asdict(),
        )

    def refuse(self, failure: Failure, skipped: int, *, is_mended: bool) -> Failure | None:
        """Returns the failure if its task is given up. The job has `skipped` that many records or
        groups, and one that `is_mended` is the caller's to run again."""
        attempt, task = failure.attempt, failure.attempt.task
        flight = self.flights.pop(attempt.id)
        printed = self._transcripts.end(attempt.id)
        self._discard(attempt, "NUM_FAILED")
        retries = self._retries.setdefault(task.id, Retries(task.side, self._stage.settings))
        refusal = None if is_mended else retries.why_not(failure, skipped)
        remarks = (failure.message, refusal, self._debugger(failure, printed))
        failure = failure._replace(message="\n".join(filter(None, remarks)))
        has_twin = bool(self._flights_of(task))
        self._journal.record(
            "attempt_failed",
            attempt=attempt.id,
            error=failure.message,
            details=failure.details,
            cause=failure.cause,
            status=flight.progress.status,
            retried=refusal is None or has_twin,
        )
        if refusal is not None and not has_twin:
            self.remove(task, "")
            return failure
        if failure.fewer_workers:
            self._use_fewer_workers(failure)
        if not (is_mended or (failure.suspects and retries.may_skip)):
            self.mended.append(failure.gist)
        if not (is_mended or has_twin):
            self._again[task.id] = task, flight.size
        return None

    def close(self) -> None:
        self._executor.close()
        while self.flights:
            self._kill(next(iter(self.flights.values())), "the job ended")

    def _start(self, task: Task, size: int) -> None:
        attempt = self.template._replace(task=task, number=self._tries[task.id])
        self._tries[task.id] += 1
        if retries := self._retries.get(task.id):
            attempt = attempt._replace(
                suspects=frozenset(retries.suspects), skip=dict(retries.skip)
            )
        attempt = attempt._replace(directory=self._committer.setup_task(attempt))
        taken = {flight.slot for flight in self.flights.values()}
        slot = next(slot for slot in itertools.count() if slot not in taken)
        speculative = bool(self._flights_of(task))
        self.flights[attempt.id] = Flight(attempt, slot, size, Progress(attempt.id))
        self._journal.record(
            "attempt_started",
            attempt=attempt.id,
            task=task.id,
            stage_id=task.stage_id,
            kind=KIND_NAMES[task.kind],
            number=task.number,
            tries=attempt.number,
            speculative=speculative,
            worker=slot,
            **(_input_of(task, size) if task.kind == MAP else {}),
        )
        self._executor.start(attempt)

    def _kill(self, flight: Flight, reason: str) -> None:
        attempt = flight.attempt
        self._executor.kill(attempt)
        del self.flights[attempt.id]
        self._discard(attempt, "NUM_KILLED")
        self._transcripts.end(attempt.id)
        self._journal.record("attempt_killed", attempt=attempt.id, reason=reason)

    def _discard(self, attempt: Attempt, counter: str) -> None:
        self._committer.abort_task(attempt)
        for directory in self._stage.spill_directories:
            with suppress(OSError):
                for name in os.listdir(directory):
                    if name.startswith((f"{attempt.id}-", f"{attempt.id}.")):
                        os.unlink(os.path.join(directory, name))
        if attempt.task.kind != SAMPLE:
            side = f"{attempt.task.side.upper()}S"
            count(self.counters, **{f"{counter}_{side}": 1, f"TOTAL_LAUNCHED_{side}": 1})

    def _use_fewer_workers(self, failure: Failure) -> None:
        """Only while the task runs again, unless the kernel has in fact killed for memory."""
        before = self._usable_slots()
        fewer = self._slots_until_done[failure.attempt.task.id] = max(1, before // 2)
        kills, self._memory_kills = self._memory_kills, machine.memory_kills()
        if kills != self._memory_kills:
            self.slots = fewer
        self._executor.free_idle_workers()
        if fewer < before:
            self._journal.tell(
                f"{failure.message.splitlines()[0]}, so it runs again with fewer workers: "
                f"{fewer}, not {before}. A smaller --memory leaves more for your own code"
            )

    def _usable_slots(self) -> int:
        return min([self.slots, *self._slots_until_done.values()])

    def _has_room(self, task: Task) -> bool:
        limit: int = self._stage.settings[settings.RUNNING_LIMIT[task.side]]
        return not limit or len(self.flights) < limit

    def _flights_of(self, task: Task) -> list[Flight]:
        tries = range(self._tries[task.id])
        found = (self.flights.get(Attempt(task, number).id) for number in tries)
        return [flight for flight in found if flight]


def _input_of(task: Task, size: int) -> dict[str, object]:
    _, first = task.splits[0]
    return {
        "input": first.file.name,
        "start": first.start,
        "input_files": len(task.splits),
        "input_bytes": size,
    }
