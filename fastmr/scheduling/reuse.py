"""One stage's part of the ledger: what may be reused, and what to note."""

import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from fastmr.counters import Tally
from fastmr.formats.base import InputFile
from fastmr.scheduling.committer import Committer
from fastmr.scheduling.ledger import Entry, Ledger, Slot
from fastmr.tasks.reports import Observations, Success
from fastmr.tasks.stage import MAP, REDUCE, SAMPLE, Attempt, Task

# The fingerprints that bear only on reducers, and only on a whole stage that left something out.
REDUCE_SIDE = "the reducer or the output format"
LENIENCE = "what may be skipped"
_FINISHED, _DECODED = "finished", "decoded"


class Done(NamedTuple):
    """A stage's result. `spools` are the parts that stayed in scratch, and `order` the numbers of
    each kind of task, both in the order of the output. `notices` tell what it left out."""

    counters: Tally
    step_counters: dict[int, Tally]
    spools: list[InputFile]
    order: dict[str, list[int]]
    notices: list[str]


class Won(NamedTuple):
    """`reads` is a map's portion, and for a reducer stands for the attempts that it read."""

    success: Success
    reads: Any = None


class Basis(NamedTuple):
    """What a stage's work rests on. `prints` are fingerprints, by what to call each in a notice.
    `edited` names the modules that have changed since a task of that kind recorded them."""

    prints: Mapping[str, str]
    edited: Callable[[str, Any], list[str]]


class Reuse:
    def __init__(
        self, ledger: Ledger, committer: Committer, stage: tuple[str, int], basis: Basis
    ) -> None:
        self._ledger = ledger
        self._committer = committer
        self._stage_id, self._stage = stage
        self._entries = ledger.stages[self._stage]
        self._basis = basis
        self._prints = {name: value for name, value in basis.prints.items() if name != LENIENCE}
        self._map_prints = {n: value for n, value in self._prints.items() if n != REDUCE_SIDE}

    def finished(self) -> Done | None:
        """The earlier run's result, if it still holds. Its spools may have been used up."""
        entry = self._entries.get((_FINISHED, 0))
        if not entry or self._changes((_FINISHED, 0)):
            return None
        done: Done = entry.value
        slots = [(kind, number) for kind, numbers in done.order.items() for number in numbers]
        holds = all(slot in self._entries and not self._changes(slot) for slot in slots)
        return done if holds and all(map(self._is_committed, slots)) else None

    def has_spools(self) -> bool:
        return self._entries[_FINISHED, 0].has_files()

    def weed(self) -> list[str]:
        """Strike out what cannot be reused, and return the names of what has changed."""
        changes = {slot: self._changes(slot) for slot in self._entries}
        self._strike((_FINISHED, 0))
        shared = changes.get((SAMPLE, 0))  # Maps were partitioned by its bounds.
        for slot, entry in list(self._entries.items()):
            if shared or changes[slot] or not (entry.has_files() and self._is_committed(slot)):
                self._strike(slot)
        return list(dict.fromkeys(name for names in changes.values() for name in names))

    def won(self, kind: str) -> dict[int, Won]:
        return {n: entry.value for (k, n), entry in self._entries.items() if k == kind}

    def decoded_size(self, file_number: int) -> int | None:
        entry = self._entries.get((_DECODED, file_number))
        return entry.value if entry else None

    def note_decoded(self, file_number: int, size: int) -> None:
        self._ledger.note(self._stage, (_DECODED, file_number), Entry(self._map_prints, size))

    def note_won(self, won: Won) -> None:
        if not self._ledger.is_kept:
            return
        success, task = won.success, won.success.attempt.task
        attempt = Attempt(task._replace(splits=()), success.attempt.number)
        success = success._replace(attempt=attempt, observations=Observations())
        # A store holds credentials.
        reads = tuple(work.in_store(None) for work in won.reads) if task.kind == MAP else won.reads
        prints = self._prints if task.kind == REDUCE else self._map_prints
        paths = [file.path for file in (*success.spills, success.spool) if file]
        entry = Entry(prints, Won(success, reads), _with_sizes(paths))
        self._ledger.note(self._stage, (task.kind, task.number), entry)

    def note_finished(self, done: Done) -> None:
        files = _with_sizes(spool.path for spool in done.spools)
        prints = self._basis.prints if done.notices else self._prints
        self._ledger.note(self._stage, (_FINISHED, 0), Entry(prints, done, files))

    def withdraw(self, task: Task) -> None:
        self._strike((task.kind, task.number))

    def _strike(self, slot: Slot) -> None:
        entry = self._entries.get(slot)
        self._ledger.note(self._stage, slot, None)
        if entry and slot[0] in (MAP, REDUCE):
            self._committer.discard_task(Task(self._stage_id, *slot))
            for path, _ in entry.files:
                with suppress(FileNotFoundError):
                    os.unlink(path)

    def _changes(self, slot: Slot) -> list[str]:
        entry = self._entries[slot]
        names = [n for n, value in entry.prints.items() if self._basis.prints.get(n) != value]
        if not names and isinstance(entry.value, Won) and entry.value.success.modules:
            return [
                f"the module {n}" for n in self._basis.edited(slot[0], entry.value.success.modules)
            ]
        return names

    def _is_committed(self, slot: Slot) -> bool:
        return slot[0] not in (MAP, REDUCE) or self._committer.has_task(Task(self._stage_id, *slot))


def digest_of_attempts(successes: Sequence[Success]) -> tuple[int, int]:
    return len(successes), zlib.crc32(" ".join(s.attempt.id for s in successes).encode())


def _with_sizes(paths: Iterable[str]) -> tuple[tuple[str, int], ...]:
    """One that is missing gets a size that no file has."""
    return tuple((path, os.path.getsize(path) if os.path.exists(path) else -1) for path in paths)
