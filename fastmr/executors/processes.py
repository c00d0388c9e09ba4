"""Run attempts in worker processes: fresh interpreters, started when needed and then reused.

They come from subprocess, not multiprocessing, which would fork the host or rerun its script.
"""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from fastmr import machine
from fastmr.executors.channel import Channel
from fastmr.executors.worker import EXIT, RUN, SHARE
from fastmr.tasks.stage import REDUCE, Attempt, Failure, Outcome

_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[3:]; pipes = sys.argv[1:3]; del sys.argv[1:]; "
    "from fastmr.executors.worker import main; main(*map(int, pipes))"
)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_EXIT_SECONDS = 2.0
_POLL_SECONDS = 0.5


class _Worker:
    def __init__(self, environment: dict[str, str], path: Sequence[str]) -> None:
        self.attempt: Attempt | None = None
        their_reading, our_writing = os.pipe()
        our_reading, their_writing = os.pipe()
        self.channel = Channel(our_reading, our_writing)
        pipes = (their_reading, their_writing)
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, *map(str, pipes), *path],
                stdin=subprocess.DEVNULL,
                pass_fds=pipes,
                env=environment,
                process_group=0,
            )
        except BaseException:
            self.channel.close()
            raise
        finally:
            for descriptor in pipes:
                os.close(descriptor)

    def send(self, *message: object) -> None:
        with suppress(BrokenPipeError):  # Its death is noticed when it is waited for.
            self.channel.send(message)

    def has_exited(self) -> bool:
        """Leaves it unreaped, so that its process group's number cannot be reused yet."""
        try:
            flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
            return os.waitid(os.P_PID, self.process.pid, flags) is not None
        except ChildProcessError:  # The host ignores SIGCHLD.
            return True

    def kill(self) -> int:
        """End it with all its children, and return its exit status."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.channel.close()
        return self.process.wait()


class ProcessExecutor:
    def __init__(self, stage_file: str, slots: int, modules: Sequence[str] = ()) -> None:
        self._path = [*modules, *map(str, sys.path)]
        self.slots = slots
        self._stage_file = stage_file
        self._workers: list[_Worker] = []
        threads = str(max(1, machine.cores() // slots))
        user_chose = any(name in os.environ for name in _THREAD_VARIABLES)
        shared = {} if user_chose else dict.fromkeys(_THREAD_VARIABLES, threads)
        self._environment = {"PYTHONHASHSEED": "0", **shared, **os.environ}

    def start(self, attempt: Attempt) -> None:
        worker = next((worker for worker in self._workers if worker.attempt is None), None)
        if worker is None:
            worker = _Worker(self._environment, self._path)
            self._workers.append(worker)
        worker.attempt = attempt
        worker.send(RUN, self._stage_file, attempt)

    def wait(self, timeout: float | None) -> list[Outcome]:
        busy = [worker for worker in self._workers if worker.attempt]
        with selectors.PollSelector() as selector:
            for worker in busy:
                selector.register(worker.channel.reading, selectors.EVENT_READ, worker)
            ready = selector.select(_POLL_SECONDS if timeout is None else timeout)
        if ready:
            return [self._receive(key.data) for key, _ in ready]
        # A process that user code forked keeps the pipe open after the worker has died.
        return [self._bury(worker) for worker in busy if worker.has_exited()]

    def ask_for_work(self, attempt: Attempt) -> None:
        for worker in self._workers:
            if worker.attempt == attempt:
                worker.send(SHARE)

    def close(self) -> None:
        """Idle workers may exit by themselves, so that what user code left open is flushed."""
        idle = [worker for worker in self._workers if worker.attempt is None]
        try:
            for worker in self._workers:
                if worker.attempt is None:
                    worker.send(EXIT)
                else:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(worker.process.pid, signal.SIGKILL)
            deadline = time.monotonic() + _EXIT_SECONDS
            while not all(worker.has_exited() for worker in idle) and time.monotonic() < deadline:
                time.sleep(0.002)
        finally:
            while self._workers:
                self._workers.pop().kill()

    def _receive(self, worker: _Worker) -> Outcome:
        try:
            outcome: Outcome = worker.channel.receive()
        except EOFError:
            return self._bury(worker)
        worker.attempt = None
        return outcome

    def _bury(self, worker: _Worker) -> Failure:
        assert worker.attempt is not None
        self._workers.remove(worker)
        status, task = worker.kill(), worker.attempt.task
        how = f"exited with status {status}"
        if status < 0:
            how = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        if status == -signal.SIGKILL:
            how += ", perhaps for lack of memory"
        where = f"reducing partition {task.number}" if task.kind == REDUCE else "sampling keys"
        if task.split:
            where = f"mapping {task.split.file.name} from {task.split.start}"
        return Failure(worker.attempt, f"the worker that was {where} {how}")
