"""What map and reduce attempts share while they run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastmr.core.classes import ClassTable
from fastmr.core.control import Control
from fastmr.core.keys import KeyCodec
from fastmr.core.passes import MergePasses
from fastmr.core.runs import SpillNames
from fastmr.core.streams import Sink, Source
from fastmr.core.values import ValueCodec
from fastmr.counters import Tally, count
from fastmr.formats.base import Destination, Workbench
from fastmr.settings import BASENAME, REDUCERS
from fastmr.tasks.context import Context
from fastmr.tasks.stage import MAP, Attempt, Stage


def part_label(kind: str, number: int) -> str:
    return f"-{kind}-{number:05d}"


class RunningAttempt:
    def __init__(
        self, stage: Stage, attempt: Attempt, classes: ClassTable, control: Control
    ) -> None:
        self.stage = stage
        self.attempt = attempt
        self.counters: Tally = {}
        self.user_counters: Tally = {}
        self.new_path = SpillNames(stage.scratch, attempt.id)
        self.passes = MergePasses(stage.options, self.new_path, control)
        settings = stage.settings.with_values(_task_settings(stage, attempt))
        self.bench = Workbench(settings, KeyCodec(ValueCodec(classes)), control)

    def new_keys(self) -> KeyCodec:
        """A codec for whatever works beside the attempt's own, such as a combiner."""
        return KeyCodec(self.bench.keys.values)

    def context(self, source: Source | None = None) -> Context:
        split = self.attempt.task.split
        input_file = split.file.name if split and source is not None else None
        return Context(self.bench.settings, self.user_counters, input_file, source)

    @contextmanager
    def output(self, before: tuple[int, int, int] = (0, 0, 0)) -> Iterator[Sink]:
        """The sink of the attempt's part file, which is complete if the block ends normally."""
        task = self.attempt.task
        name = self.bench.settings[BASENAME] + part_label(task.kind, task.number)
        destination = Destination(self.attempt.directory, name, before)
        writer = self.stage.output_format.open(destination, self.bench)
        try:
            yield writer.sink
            count(self.counters, **writer.finish())
        finally:
            writer.abandon()


def _task_settings(stage: Stage, attempt: Attempt) -> dict[str, Any]:
    task = attempt.task
    settings = {
        REDUCERS.name: stage.reducers,
        "mapreduce.job.id": task.job_id,
        "mapreduce.task.id": task.id,
        "mapreduce.task.attempt.id": attempt.id,
        "mapreduce.task.partition": task.number,
        "mapreduce.task.ismap": task.kind == MAP,
    }
    if task.split:
        settings["mapreduce.map.input.file"] = task.split.file.name
        settings["mapreduce.map.input.start"] = task.split.start
        settings["mapreduce.map.input.length"] = task.split.length
    return settings
