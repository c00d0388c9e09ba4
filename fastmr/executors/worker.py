"""The main program of a worker process. It runs attempts until its driver goes."""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress

from fastmr.core.classes import ClassTable
from fastmr.core.control import Control
from fastmr.core.errors import locate
from fastmr.executors.channel import Channel
from fastmr.tasks.attempt import failure, run_attempt
from fastmr.tasks.context import share_between_threads
from fastmr.tasks.stage import REDUCE, Attempt, Failure, Outcome, Stage

RUN, SHARE, EXIT = "run", "share", "exit"

# A spilling thread that needs the GIL waits this long for a busy mapper to give way.
_SWITCH_SECONDS = 0.0005

Work = tuple[str, Attempt, Control]


def main(reading: int, writing: int) -> None:
    for descriptor in (reading, writing):
        os.set_inheritable(descriptor, False)
    channel = Channel(reading, writing)
    work: queue.SimpleQueue[Work | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[channel, work], daemon=True).start()
    sys.setswitchinterval(_SWITCH_SECONDS)
    share_between_threads()
    gc.freeze()

    runner, process = _Runner(), os.getpid()
    while next_work := work.get():
        outcome = runner.run(*next_work)
        for stream in (sys.stdout, sys.stderr):
            with suppress(AttributeError, OSError, ValueError):
                stream.flush()
        if os.getpid() != process:  # User code forked, and its child has left through here.
            os._exit(0)
        channel.send(outcome._replace(error=None) if isinstance(outcome, Failure) else outcome)


def _listen(channel: Channel, work: "queue.SimpleQueue[Work | None]") -> None:
    control = Control()
    with suppress(EOFError):
        while True:
            match channel.receive():
                case (command, stage_file, attempt) if command == RUN:
                    control = Control()
                    work.put((stage_file, attempt, control))
                case (command,) if command == SHARE:
                    control.work_wanted = True
                case _:
                    work.put(None)
    os.killpg(0, signal.SIGKILL)  # The driver has gone. Take any children of user code along.


class _Runner:
    def __init__(self) -> None:
        self._loaded: tuple[str, Stage, ClassTable] | None = None

    def run(self, stage_file: str, attempt: Attempt, control: Control) -> Outcome:
        if self._loaded is None or self._loaded[0] != stage_file:
            try:
                self._loaded = (stage_file, *_load(stage_file))
            except BaseException as error:
                locate(error, "while a worker loaded the job")
                return failure(attempt, error)
        _, stage, classes = self._loaded
        if attempt.task.kind == REDUCE:
            # What a reducer remembers must not depend on which partitions share a worker.
            self._loaded = None
        return run_attempt(stage, attempt, classes, control)


def _load(path: str) -> tuple[Stage, ClassTable]:
    with open(path, "rb") as file:
        unpickler = pickle.Unpickler(file)
        return unpickler.load(), ClassTable(unpickler.load())
