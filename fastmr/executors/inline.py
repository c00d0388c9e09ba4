"""Run attempts in the caller's own process."""

import queue
import sys
import threading
from collections.abc import Sequence

from fastmr.core.classes import ClassTable
from fastmr.core.control import Control
from fastmr.tasks.attempt import run_attempt
from fastmr.tasks.stage import Attempt, Failure, Outcome, Stage


class InlineExecutor:
    """One attempt at a time, in the calling thread, where a debugger can follow it."""

    slots = 1

    def __init__(self, stage: Stage, classes: ClassTable, modules: Sequence[str] = ()) -> None:
        self._modules = list(modules)
        sys.path[:0] = modules
        self._stage = stage
        self._classes = classes
        self._started: list[Attempt] = []

    def start(self, attempt: Attempt) -> None:
        self._started.append(attempt)

    def wait(self, timeout: float | None) -> list[Outcome]:
        outcome = run_attempt(self._stage, self._started.pop(), self._classes, Control())
        if isinstance(outcome, Failure) and isinstance(outcome.error, KeyboardInterrupt):
            raise outcome.error
        return [outcome]

    def ask_for_work(self, attempt: Attempt) -> None:
        pass

    def close(self) -> None:
        while self._modules:
            sys.path.remove(self._modules.pop())


class ThreadExecutor:
    """A thread for each attempt. It is for stages that are all native, which need no GIL, and
    spares them the start of worker processes."""

    def __init__(self, stage: Stage, classes: ClassTable, slots: int) -> None:
        self.slots = slots
        self._stage = stage
        self._classes = classes
        self._control = Control()
        self._threads: dict[str, threading.Thread] = {}
        self._outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()

    def start(self, attempt: Attempt) -> None:
        thread = threading.Thread(target=self._run, args=[attempt], name=f"fastmr-{attempt.id}")
        self._threads[attempt.id] = thread
        thread.start()

    def wait(self, timeout: float | None) -> list[Outcome]:
        try:
            outcome = self._outcomes.get(timeout=timeout)
        except queue.Empty:
            return []
        self._threads.pop(outcome.attempt.id).join()
        return [outcome]

    def ask_for_work(self, attempt: Attempt) -> None:
        pass

    def close(self) -> None:
        self._control.cancelled = True
        for thread in self._threads.values():
            if thread.ident is not None:
                thread.join()

    def _run(self, attempt: Attempt) -> None:
        self._outcomes.put(run_attempt(self._stage, attempt, self._classes, self._control))
