"""Publish files that have been uploaded, by a plan that another run can take up."""

import io
import json
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from fastmr.formats.access import StoreError
from fastmr.formats.stores.background import Background
from fastmr.formats.stores.base import DirectoryStore
from fastmr.formats.trees import Entry
from fastmr.scheduling.committer import SUCCESS, naming
from fastmr.sizes import MB

# How the name of whatever a job stages begins. The rest of _temporary may be Hadoop's or Spark's.
STAGED = "_temporary/job_"
PLAN = "plan"

_COPIES = 8


class Plan(NamedTuple):
    """`files` has the upload and the size of each file of the output."""

    files: dict[str, tuple[str, int]]
    unwanted: list[str]
    mark_success: bool


class Folder:
    """An output directory in a store. Names are relative to `url`."""

    def __init__(self, store: DirectoryStore, url: str) -> None:
        self.url = url
        self._store = store
        self._copies = Background(_COPIES)

    def files(self, inner: str = "") -> dict[str, Entry]:
        found = self._store.files_below(self.url + inner)
        return {entry.path.removeprefix(self.url): entry for entry in found}

    def delete(self, names: Iterable[str]) -> None:
        names = list(names)
        self._store.delete(self.url + name for name in names)
        self.prune(names)

    def prune(self, names: Iterable[str]) -> None:
        """Remove the directories above them that are empty."""
        above = {name[: slash.start()] for name in names for slash in re.finditer("/", name)}
        for directory in sorted(above, key=len, reverse=True):
            self._store.prune(self.url + directory)

    def download(self, name: str, path: str) -> None:
        if (entry := self._store.entry(self.url + name)) is None:
            raise StoreError(f"{self.url}{name} was removed before it was published")
        file = self._store.file(entry)
        with self._store.open(file) as source, naming(path), open(path, "wb") as copy:
            shutil.copyfileobj(source, copy, MB)

    def write_plan(self, name: str, plan: Plan) -> None:
        self._store.write(self.url + name, io.BytesIO(json.dumps(plan).encode()))

    def follow(self, name: str, plan: Plan, found: dict[str, Entry]) -> None:
        """`found` is what the directory holds. An upload that it lacks has been placed already."""
        if SUCCESS in found:
            self.delete([SUCCESS])
        self.delete(old for old in plan.unwanted if old != SUCCESS)
        copies = [
            self._copies.submit(self._store.place, found[upload], self.url + final)
            for final, (upload, _) in plan.files.items()
            if upload in found
        ]
        for copy in copies:
            copy.result()
        # With them go the uploads of dead jobs, and of any that races with this one and so fails.
        self.delete(other for other in found if other.startswith(STAGED) and other != name)
        if plan.mark_success:
            self._store.write(self.url + SUCCESS, io.BytesIO())
        with suppress(StoreError):  # The output is complete, and the next run would remove it.
            self.delete([name])

    def complete_plans(self, found: dict[str, Entry]) -> bool:
        """Returns whether there was one to follow."""
        for name, entry in found.items():
            if re.fullmatch(f"{STAGED}[^/]+/{PLAN}", name):
                plan = self._read_plan(entry)
                if plan and all(_is_there(found, *file) for file in plan.files.items()):
                    self.follow(name, plan, found)
                    return True
        return False

    def stop(self, seconds: float) -> None:
        self._copies.stop(seconds)

    def _read_plan(self, entry: Entry) -> Plan | None:
        with self._store.open(self._store.file(entry)) as file:
            text = file.read()
        try:
            plan = Plan(*json.loads(text))
        except (ValueError, TypeError):  # Its job was killed before it had changed anything.
            return None
        escapes = any(".." in name.split("/") for name in (*plan.files, *plan.unwanted))
        return None if escapes else plan


def _is_there(found: dict[str, Entry], final: str, upload: tuple[str, int]) -> bool:
    entry = found.get(upload[0]) or found.get(final)
    return entry is not None and entry.size == upload[1]
