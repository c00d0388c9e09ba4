"""One run of a job, from checking what was asked to publishing the output."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from fastmr import settings
from fastmr.cache import Paths, fill_cache
from fastmr.core.classes import ClassTable
from fastmr.core.errors import BadInput, FastmrError, place_of
from fastmr.core.keys import KeyCodec
from fastmr.core.values import ValueCodec
from fastmr.counters import Counters, Tally, add_tally
from fastmr.errors import JobFailed
from fastmr.formats.base import InputFile
from fastmr.formats.listing import STANDARD_INPUT, UNKNOWN_SIZE, list_files
from fastmr.formats.memory import SpoolInput
from fastmr.scheduling.committer import Committer
from fastmr.scheduling.destinations import committer_for
from fastmr.scheduling.journal import Journal, Listener
from fastmr.scratch import Scratch, StrPath
from fastmr.settings import Setting, Settings
from fastmr.sizes import MB
from fastmr.stages import Placement, StageRunner, place
from fastmr.tasks.stage import Feed, Recipe

# What a job says afterwards if one of these counters is not 0.
_COUNTED_NOTICES = {
    "PARTS_WITH_LINE_ENDS": "some records hold a line end, so they take several lines of output",
    "UNREAD_BYTES": "a command succeeded without reading all its input",
}


class Result(NamedTuple):
    """What a finished job reports. `steps` has the counters of each job of a pipeline, and
    `notices` were also issued as warnings."""

    job_id: str
    counters: Counters
    seconds: float
    notices: tuple[str, ...]
    steps: tuple[Counters, ...]


class Resources(NamedTuple):
    memory: int | str | None = None
    workers: int | None = None
    scratch: StrPath | None = None
    executor: str | None = None
    files: Paths = ()
    archives: Paths = ()
    modules: Paths = ()
    resume: bool = False
    storage_options: Mapping[str, Any] | None = None


class Run:
    """Use it in `with`, which turns what users can mend into JobFailed, and removes the scratch
    directory unless `keeps_scratch` is set. Add the inputs, and then call execute(). Parts that
    stay in scratch are then in `spools`."""

    def __init__(
        self,
        name: str | None,
        given: Mapping[str, object] | None,
        resources: Resources,
        listeners: Iterable[Listener] = (),
        more_settings: Iterable[Setting] = (),
    ) -> None:
        self.job_id = f"job_{time.strftime('%Y%m%d%H%M%S')}_{os.urandom(4).hex()}"
        self.classes = ClassTable(growing=True)
        self.keeps_scratch = False
        self.early_notices: list[str] = []
        self.spools: list[InputFile] = []
        self._started = time.monotonic()
        self._resources = resources
        self._listeners = listeners
        self._notices: list[str] = []
        self._feeds: list[Feed] = []
        self._files: list[tuple[int, InputFile]] = []
        with _as_job_failed():
            if resources.executor not in (None, "inline", "processes"):
                raise BadInput(f'executor is "inline" or "processes", not {resources.executor!r}')
            self.settings = Settings(given, more_settings)
            self.scratch = Scratch(resources.scratch, self.job_id)
        self._name = self.settings[settings.JOB_NAME] or name

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None or not self.keeps_scratch:
            self.scratch.close()
        if isinstance(error, FastmrError):
            with _as_job_failed():
                raise error

    def new_keys(self) -> KeyCodec:
        return KeyCodec(ValueCodec(self.classes))

    def add_paths(self, patterns: Iterable[str], feed: Feed) -> None:
        options = self._resources.storage_options
        self.add_files([f for p in patterns for f in list_files(p, self.settings, options)], feed)

    def add_files(self, files: Iterable[InputFile], feed: Feed) -> None:
        self._files += [(len(self._feeds), file) for file in files]
        self._feeds.append(feed)

    def directory(self, output: StrPath, overwrite: bool) -> Committer:
        options = self._resources.storage_options
        return committer_for(os.fsdecode(output), overwrite, self.settings, options)

    def execute(self, recipes: Sequence[Recipe], committer: Committer) -> Result:
        feeds = [
            tuple(self._feeds),
            *((Feed(SpoolInput(), r.steps[0].mapper),) for r in recipes[1:]),
        ]
        with _as_job_failed():
            stages = [
                (recipe, fed, self._place(recipe, fed))
                for recipe, fed in zip(recipes, feeds, strict=True)
            ]
            journal = Journal(os.path.join(self.scratch.path, "journal.jsonl"), self._listeners)
            with closing(journal):
                try:
                    files = [file for _, file in self._files]
                    committer.setup_job(self.job_id, self.scratch.path, files)
                    return self._run_stages(stages, committer, journal)
                except BaseException:
                    committer.abort_job()
                    raise

    def _place(self, recipe: Recipe, feeds: tuple[Feed, ...]) -> Placement:
        if getattr(recipe.reducer, "tags_inputs", False) and (
            len(feeds) < recipe.reducer.least_inputs or feeds != tuple(self._feeds)
        ):
            raise BadInput(
                f"{recipe.reducer!r} has to be the job's first shuffle, and a join needs two "
                "inputs or more: a list of paths for run(), or of Inputs for collect()"
            )
        memory, workers, _, executor, *_ = self._resources
        return place(recipe, feeds, self.settings, memory, workers, executor)

    def _run_stages(
        self,
        stages: list[tuple[Recipe, tuple[Feed, ...], Placement]],
        committer: Committer,
        journal: Journal,
    ) -> Result:
        journal.record("job_started", job_id=self.job_id, name=self._name)
        budgets = [notice for *_, placement in stages for notice in placement.budget.notices]
        notices = [*self.early_notices, *self.settings.notices, *self.scratch.notices, *budgets]
        self._tell(journal, notices)
        asked, scratch = self._resources, self.scratch.path
        cache = fill_cache(
            os.path.join(scratch, "cache"),
            asked.files,
            asked.archives,
            asked.modules,
            asked.storage_options,
        )
        runner = StageRunner(
            self._name, self.settings, scratch, self.classes, cache, committer, journal
        )
        files = [(feed, self._readable(file, n)) for n, (feed, file) in enumerate(self._files)]
        total: Tally = {}
        steps: dict[int, Tally] = defaultdict(dict)
        for number, (recipe, feeds, placement) in enumerate(stages):
            stage_id = f"{self.job_id}-{number + 1}" if number else self.job_id
            done = runner.run(stage_id, recipe, feeds, files, placement)
            add_tally(total, done.counters)
            for step in (*recipe.steps, *recipe.after):
                add_tally(steps[step.number], done.step_counters.get(step.number, {}))
            for used in self.spools:
                os.unlink(used.path)
            self.spools, files = done.spools, [(0, spool) for spool in done.spools]

        counters = Counters(total)
        self._tell(journal, [text for name, text in _COUNTED_NOTICES.items() if counters[name]])
        journal.record("job_committing")
        committer.commit_job()
        seconds, each_step = time.monotonic() - self._started, map(Counters, steps.values())
        return Result(self.job_id, counters, seconds, tuple(self._notices), tuple(each_step))

    def _tell(self, journal: Journal, notices: Iterable[str]) -> None:
        for notice in dict.fromkeys(notices):
            self._notices.append(notice)
            journal.record("notice", text=notice)

    def _readable(self, file: InputFile, number: int) -> InputFile:
        """A pipe is copied to scratch, where it can be split and read again."""
        if file.size != UNKNOWN_SIZE:
            return file
        path = os.path.join(self.scratch.path, f"input-{number}")
        piped = file.path == STANDARD_INPUT
        with (
            open(0 if piped else file.path, "rb", closefd=not piped) as source,
            open(path, "wb") as copy,
        ):
            shutil.copyfileobj(source, copy, MB)
            return file._replace(path=path, size=copy.tell())


@contextmanager
def _as_job_failed() -> Iterator[None]:
    try:
        yield
    except FastmrError as error:
        where = place_of(error)
        raise JobFailed(f"{where}: {error}" if where else str(error), kind=type(error)) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        from fastmr.tasks.failures import describe_os_error

        raise JobFailed(describe_os_error(error), kind=OSError) from error
