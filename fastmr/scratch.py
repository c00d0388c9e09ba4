"""A private directory for temporary files, which goes away with its owner."""

import os
import shutil
import weakref
from collections.abc import Callable

from fastmr import machine
from fastmr.core.errors import BadInput

StrPath = str | os.PathLike[str]


class Scratch:
    """The directory `path`, removed by close(), or when this is dropped, or at exit.

    `before_removal` is called first. A forked child removes nothing.
    """

    def __init__(self, root: StrPath | None, name: str) -> None:
        parent = os.path.abspath(root or os.environ.get("FASTMR_SCRATCH") or _default_root())
        self.path = os.path.join(parent, f"fastmr-{name}")
        self.before_removal: list[Callable[[], object]] = []
        try:
            os.makedirs(parent, exist_ok=True)
            os.mkdir(self.path, 0o700)  # It holds pickles, which nobody else may replace.
        except OSError as error:
            raise BadInput(
                f"the scratch directory {parent} cannot be used: {error.strerror}. "
                "Name another with --scratch, scratch= or FASTMR_SCRATCH"
            ) from None
        self._finalizer = weakref.finalize(
            self, _remove, self.path, os.getpid(), self.before_removal
        )
        self.notices = [_in_memory_notice(parent)] if machine.is_in_memory(parent) else []

    def close(self) -> None:
        self._finalizer()


def _remove(path: str, owner: int, before: list[Callable[[], object]]) -> None:
    if os.getpid() == owner:
        try:
            while before:
                before.pop()()
        finally:
            shutil.rmtree(path, ignore_errors=True)


def _default_root() -> str:
    candidates = [os.environ.get("TMPDIR"), "/tmp", "/var/tmp", os.path.expanduser("~/.cache")]
    usable = [path for path in candidates if path and os.access(path, os.W_OK | os.X_OK)]
    on_disk = [path for path in usable if not machine.is_in_memory(path)]
    return [*on_disk, *usable, os.curdir][0]


def _in_memory_notice(directory: str) -> str:
    return (
        f"the scratch directory {directory} is in RAM, so spills take memory outside the budget. "
        "Name one on disk with --scratch, scratch= or FASTMR_SCRATCH"
    )
