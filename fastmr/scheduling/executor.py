"""What the scheduler asks of a place where attempts run."""

from typing import Protocol

from fastmr.tasks.reports import Report
from fastmr.tasks.stage import Attempt

# How often running attempts report their progress.
REPORT_SECONDS = 0.2


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many attempts it can run at once."""

    @property
    def isolates(self) -> bool:
        """Whether attempts run in processes of their own, which can be watched and killed."""

    def start(self, attempt: Attempt) -> None: ...

    def wait(self, timeout: float) -> list[Report]:
        """What attempts have reported, each one's outcome last. It may return nothing, also before
        the timeout."""

    def ask_for_work(self, attempt: Attempt) -> None:
        """Tell a map that workers are idle, so that it may end early with a Rest."""

    def kill(self, attempt: Attempt) -> None:
        """Return once it has gone. It reports nothing more."""

    def free_idle_workers(self) -> None:
        """Give back the memory that they hold."""

    def resident_bytes(self) -> int:
        """The memory of its workers, where they are not the driver's threads."""

    def close(self) -> None:
        """Kill what is still running, and return once it has gone."""
