"""One run of a job, from checking what was asked to publishing the output."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from fastmr import settings
from fastmr.core.classes import ClassTable
from fastmr.core.control import Control
from fastmr.core.errors import BadInput, FastmrError, place_of
from fastmr.core.keys import KeyCodec
from fastmr.core.values import ValueCodec
from fastmr.counters import Counters
from fastmr.errors import JobFailed
from fastmr.executors.inline import InlineExecutor, ThreadExecutor
from fastmr.formats.base import InputFile, OutputFormat, Split, Workbench
from fastmr.formats.listing import STANDARD_INPUT, UNKNOWN_SIZE, list_files
from fastmr.operators.aggregators import Aggregator
from fastmr.scheduling import plan
from fastmr.scheduling.budget import Budget, plan_budget
from fastmr.scheduling.committer import Committer
from fastmr.scheduling.journal import Journal, Listener
from fastmr.scheduling.sampling import sample_bounds
from fastmr.scheduling.scheduler import Executor, Schedule, Scheduler
from fastmr.scratch import Scratch, StrPath
from fastmr.settings import Settings
from fastmr.sizes import MB
from fastmr.tasks.stage import Feed, Stage, is_native

_RANGES_PER_WORKER = 4
_BYTES_PER_RANGE = 2 * MB


class Result(NamedTuple):
    """What a finished job reports. `notices` were also issued as warnings."""

    job_id: str
    counters: Counters
    seconds: float
    notices: tuple[str, ...]


class Shuffle(NamedTuple):
    """What follows the mappers. With `by_range`, the parts in order are sorted as a whole."""

    output_format: OutputFormat
    combiner: Any = None
    reducer: Any = None
    reducers: int | None = None
    partitioner: Callable[[Any, int], int] | None = None
    by_range: bool = False


class Resources(NamedTuple):
    memory: int | str | None = None
    workers: int | None = None
    scratch: StrPath | None = None
    executor: str | None = None


class Run:
    """Use it in `with`, which turns what users can mend into JobFailed, and removes the scratch
    directory unless `keeps_scratch` is set. Add the inputs, and then call execute()."""

    def __init__(
        self,
        name: str | None,
        given: Mapping[str, object] | None,
        resources: Resources,
        listeners: Iterable[Listener] = (),
    ) -> None:
        self.job_id = f"job_{time.strftime('%Y%m%d%H%M%S')}_{os.urandom(4).hex()}"
        self.classes = ClassTable(growing=True)
        self.keeps_scratch = False
        self._started = time.monotonic()
        self._resources = resources
        self._listeners = listeners
        self._feeds: list[Feed] = []
        self._files: list[tuple[int, InputFile]] = []
        with _as_job_failed():
            if resources.executor not in (None, "inline", "processes"):
                raise BadInput(f'executor is "inline" or "processes", not {resources.executor!r}')
            self.settings = Settings(given)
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
        self.add_files([file for p in patterns for file in list_files(p, self.settings)], feed)

    def add_files(self, files: Iterable[InputFile], feed: Feed) -> None:
        self._files += [(len(self._feeds), file) for file in files]
        self._feeds.append(feed)

    def execute(self, shuffle: Shuffle, committer: Committer) -> Result:
        feeds = tuple(self._feeds)
        reducing = (shuffle.combiner, shuffle.reducer, shuffle.partitioner)
        place = self._resources.executor or "processes"
        if self._resources.executor != "processes" and is_native(
            feeds, shuffle.output_format, *reducing
        ):
            place = "threads"
        combiner = shuffle.reducer if shuffle.combiner is None else shuffle.combiner
        with _as_job_failed():
            budget = plan_budget(
                self._resources.memory,
                1 if place == "inline" else self._resources.workers,
                self.settings,
                in_threads=place != "processes",
                has_table=isinstance(combiner, Aggregator) and shuffle.partitioner is None,
            )
            journal = Journal(os.path.join(self.scratch.path, "journal.jsonl"), self._listeners)
            with closing(journal):
                try:
                    files = [file for _, file in self._files]
                    committer.setup_job(self.job_id, self.scratch.path, files)
                    return self._run_stage(shuffle, place, budget, committer, journal)
                except BaseException:
                    committer.abort_job()
                    raise

    def _run_stage(
        self, shuffle: Shuffle, place: str, budget: Budget, committer: Committer, journal: Journal
    ) -> Result:
        notices = [*self.settings.notices, *self.scratch.notices, *budget.notices]
        for notice in notices:
            journal.record("notice", text=notice)
        wholes = [
            (feed, self._feeds[feed].format.whole(self._readable(file, number), self.settings))
            for number, (feed, file) in enumerate(self._files)
        ]
        stage = self._stage(shuffle, wholes, budget)
        schedule = self._schedule(stage, wholes, budget)
        journal.record(
            "job_started",
            job_id=self.job_id,
            name=self._name,
            executor=place,
            memory=budget.memory,
            workers=budget.workers,
            scratch=self.scratch.path,
            options=budget.options._asdict(),
            maps=len(schedule.maps),
            reducers=stage.reducers,
            uber=schedule.in_turn,
        )
        with closing(self._executor(place, stage, budget)) as executor:
            tally, order = Scheduler(schedule, executor, committer, journal).run()

        counters = Counters(tally)
        if counters["PARTS_WITH_LINE_ENDS"]:
            notices.append("some records hold a line end, so they take several lines of the output")
            journal.record("notice", text=notices[-1])
        journal.record("job_committing")
        committer.commit_job(order)
        return Result(self.job_id, counters, time.monotonic() - self._started, tuple(notices))

    def _readable(self, file: InputFile, number: int) -> InputFile:
        """A pipe is copied to scratch, where it can be split and read again."""
        if file.size != UNKNOWN_SIZE:
            return file
        path = os.path.join(self.scratch.path, f"input-{number}")
        piped = file.path == STANDARD_INPUT
        with open(0 if piped else file.path, "rb", closefd=not piped) as source:  # noqa: SIM117
            with open(path, "wb") as copy:
                shutil.copyfileobj(source, copy, MB)
                return file._replace(path=path, size=copy.tell())

    def _stage(
        self, shuffle: Shuffle, wholes: Sequence[tuple[int, Split]], budget: Budget
    ) -> Stage:
        size = sum(whole.file.size for _, whole in wholes)
        reducers = self.settings[settings.REDUCERS]
        reducers = shuffle.reducers if reducers is None else reducers
        bounds = None
        if shuffle.by_range:
            ranges = min(_RANGES_PER_WORKER * budget.workers, 1 + size // _BYTES_PER_RANGE)
            bench = Workbench(self.settings, self.new_keys(), Control())
            fed = [(self._feeds[feed], whole) for feed, whole in wholes]
            bounds = sample_bounds(fed, reducers or ranges, bench)
            reducers = len(bounds) + 1
        return Stage(
            feeds=tuple(self._feeds),
            combiner=shuffle.combiner,
            reducer=shuffle.reducer,
            reducers=plan.default_reducers(size) if reducers is None else reducers,
            partitioner=shuffle.partitioner,
            bounds=bounds,
            output_format=shuffle.output_format,
            settings=self.settings,
            options=budget.options,
            scratch=self.scratch.path,
        )

    def _schedule(self, stage: Stage, wholes: list[tuple[int, Split]], budget: Budget) -> Schedule:
        chosen, size = self.settings, sum(whole.file.size for _, whole in wholes)
        maps = plan.plan_maps(wholes, budget.workers, chosen)
        return Schedule(
            self.job_id,
            maps,
            stage.reducers,
            manifest=os.path.join(self.scratch.path, "map-outputs.json"),
            in_turn=plan.is_small(maps, stage.reducers, size, chosen),
            stays_in_turn=bool(chosen[settings.UBER]),
            may_recut=chosen[settings.MIN_SPLIT] is None and chosen[settings.MAX_SPLIT] is None,
        )

    def _executor(self, place: str, stage: Stage, budget: Budget) -> Executor:
        if place == "threads":
            return ThreadExecutor(stage, self.classes, budget.workers)
        if place == "inline":
            return InlineExecutor(stage, self.classes)
        # These take a while to import, which native jobs are spared.
        from fastmr.executors.processes import ProcessExecutor
        from fastmr.executors.shipping import ship

        stage_file = os.path.join(self.scratch.path, "stage.pickle")
        ship(stage, self.classes, stage_file)
        return ProcessExecutor(stage_file, budget.workers)


@contextmanager
def _as_job_failed() -> Iterator[None]:
    try:
        yield
    except FastmrError as error:
        place = place_of(error)
        raise JobFailed(f"{place}: {error}" if place else str(error)) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        from fastmr.tasks.failures import describe_os_error

        raise JobFailed(describe_os_error(error)) from error
