"""Make a job's output appear whole, or not at all.

STAGING/_temporary/ATTEMPT/    where an attempt writes
STAGING/_temporary/TASK/       the same directory, once that attempt has won
STAGING/                       all the parts, which one rename then publishes
"""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from fastmr.core.errors import BadInput, ExistingOutput
from fastmr.formats.base import InputFile
from fastmr.tasks.stage import NUMBERED, Attempt, Task

SUCCESS = "_SUCCESS"


class Committer:
    """The tasks' side of committing. Subclasses say where the output goes; this one has none."""

    def __init__(self) -> None:
        self._temporary = ""
        self._places: list[tuple[Task, int]] = []

    def setup_job(self, job_id: str, scratch: str, inputs: Sequence[InputFile]) -> None:
        """Raise BadInput now if the commit could not work."""

    def commit_job(self) -> None:
        """Publish the files of the tasks that were put in order."""

    def abort_job(self) -> None:
        """Remove whatever was staged outside scratch. It may follow a set-up that failed."""

    def setup_task(self, attempt: Attempt) -> str:
        directory = self._temporary and os.path.join(self._temporary, attempt.id)
        if directory:
            os.makedirs(directory)
        return directory

    def commit_task(self, attempt: Attempt) -> None:
        if attempt.directory:
            os.rename(attempt.directory, self._directory_of(attempt.task))

    def abort_task(self, attempt: Attempt) -> None:
        if attempt.directory:
            shutil.rmtree(attempt.directory, ignore_errors=True)

    def put_in_order(self, tasks: Iterable[Task]) -> None:
        """Maps are numbered as they start, but their files by the order of their input."""
        self._places += ((task, place) for place, task in enumerate(tasks))

    def _directory_of(self, task: Task) -> str:
        return os.path.join(self._temporary, task.id)


class NewParents:
    """The directories made to hold an output, which a failed job takes away again."""

    def __init__(self) -> None:
        self._made: list[str] = []

    def make(self, directory: str) -> None:
        if not os.path.exists(directory):
            self.make(os.path.dirname(directory))
            os.makedirs(directory, exist_ok=True)
            self._made.append(directory)

    def remove(self) -> None:
        while self._made:
            with suppress(OSError):
                os.rmdir(self._made.pop())


def staging_path(target: str, job_id: str) -> str:
    """Hidden, so that no job takes it for input, and beside the target, for the rename."""
    return os.path.join(os.path.dirname(target), f".{job_id}.staging")


class DirectoryCommitter(Committer):
    """Hadoop's output directory. One that exists and is empty, such as a mount point, is filled
    in place, and then only _SUCCESS shows that it is complete."""

    def __init__(self, output: str, *, overwrite: bool, mark_success: bool) -> None:
        super().__init__()
        self._name = output
        self._target = os.path.realpath(output)
        self._overwrite = overwrite
        self._mark_success = mark_success
        self._parents = NewParents()
        self._staging = ""
        self._in_place = False
        self._placed: list[str] = []

    def setup_job(self, job_id: str, scratch: str, inputs: Sequence[InputFile]) -> None:
        if not self._name:
            raise BadInput("the output cannot have an empty name")
        try:
            with suppress(FileNotFoundError):
                os.lstat(self._target)  # Raises for a name that could never be made.
            self._in_place = os.path.isdir(self._target) and not os.listdir(self._target)
            if os.path.lexists(self._target) and not self._in_place:
                self._check_replaceable(inputs, scratch)
            staging = staging_path(self._target, job_id)
            if self._in_place:
                staging = os.path.join(self._target, "_temporary")
            self._parents.make(os.path.dirname(staging))
            os.mkdir(staging)
        except OSError as error:
            raise BadInput(f"the output {self._name} cannot be made: {error.strerror}") from None
        self._staging = staging
        self._temporary = os.path.join(staging, "_temporary")

    def commit_job(self) -> None:
        for task, place in self._places:
            top = self._directory_of(task)
            numbered = os.path.join(top, NUMBERED)
            self._gather(numbered, {f"-{task.number:05d}": f"-{place:05d}"})
            shutil.rmtree(numbered, ignore_errors=True)
            self._gather(top, {})
        shutil.rmtree(self._temporary, ignore_errors=True)
        names = os.listdir(self._staging)
        if self._mark_success:
            open(os.path.join(self._staging, SUCCESS), "x").close()
            names.append(SUCCESS)
        if self._in_place:
            for name in names:
                self._placed.append(os.path.join(self._target, name))
                os.rename(os.path.join(self._staging, name), self._placed[-1])
            self._placed.clear()
            os.rmdir(self._staging)
        elif self._overwrite and os.path.lexists(self._target):
            self._replace()
        else:
            self._publish()

    def abort_job(self) -> None:
        for path in self._placed:
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                os.unlink(path)
        if self._staging:
            shutil.rmtree(self._staging, ignore_errors=True)
        self._parents.remove()

    def _check_replaceable(self, inputs: Iterable[InputFile], scratch: str) -> None:
        if not self._overwrite:
            raise ExistingOutput(
                f"the output {self._name} already exists. "
                "Name another, or replace it with --overwrite or overwrite=True"
            )
        for name, path in [
            *((f"the input {f.name}", f.path) for f in inputs),
            ("scratch", scratch),
        ]:
            holder = os.path.join(os.path.realpath(os.path.dirname(path)), "")
            if any(p.startswith(self._target + os.sep) for p in (holder, os.path.realpath(path))):
                raise BadInput(f"the output {self._name} holds {name}, so it is not overwritten")
        if not os.path.exists(os.path.join(self._target, SUCCESS)):
            raise BadInput(
                f"the output {self._name} is not a directory with {SUCCESS} in it, so it may not "
                "be a job's, and is not overwritten. Remove it yourself"
            )
        if os.path.ismount(self._target):
            raise BadInput(f"the output {self._name} is a mount point. Empty it yourself")

    def _gather(self, top: str, new_numbers: Mapping[str, str]) -> None:
        """Move the files under `top` into staging."""
        for directory, inner, names in os.walk(top):
            target = os.path.normpath(os.path.join(self._staging, os.path.relpath(directory, top)))
            os.makedirs(target, exist_ok=True)
            links = [name for name in inner if os.path.islink(os.path.join(directory, name))]
            for name in (*names, *links):
                renamed = re.sub(r"-\d+(?=\.[^-]*$|$)", lambda n: new_numbers.get(n[0], n[0]), name)
                if os.path.lexists(os.path.join(target, renamed)):
                    raise BadInput(
                        f"the file {renamed} was written twice. Give each a name of its own, "
                        "such as one with the setting mapreduce.task.id in it"
                    )
                os.rename(os.path.join(directory, name), os.path.join(target, renamed))

    def _publish(self) -> None:
        try:
            os.rename(self._staging, self._target)
        except OSError:
            if os.path.lexists(self._target):
                raise BadInput(f"the output {self._name} appeared while the job ran") from None
            raise

    def _replace(self) -> None:
        aside = f"{self._staging}.old"
        os.rename(self._target, aside)
        try:
            os.rename(self._staging, self._target)
        except BaseException:
            if not os.path.lexists(self._target):
                os.rename(aside, self._target)
            raise
        shutil.rmtree(aside, ignore_errors=True)
