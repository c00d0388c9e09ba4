"""What map, reduce and sample attempts share while they run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fastmr.core.classes import ClassTable
from fastmr.core.control import Control
from fastmr.core.keys import KeyCodec
from fastmr.core.order import OrderedKeys
from fastmr.core.passes import MergePasses
from fastmr.core.runs import SpillNames
from fastmr.core.streams import Sink, Source
from fastmr.core.values import ValueCodec
from fastmr.counters import Tally, add_tally, count
from fastmr.formats.base import Workbench
from fastmr.settings import REDUCERS
from fastmr.tasks.context import Context
from fastmr.tasks.mapping import Link
from fastmr.tasks.outputs import Outputs
from fastmr.tasks.stage import REDUCE, Attempt, Stage, Step


class RunningAttempt:
    """`counters` are the built-in ones of the whole attempt. Each step has its own beside them."""

    def __init__(
        self, stage: Stage, attempt: Attempt, classes: ClassTable, control: Control
    ) -> None:
        self.stage = stage
        self.attempt = attempt
        self.counters: Tally = {}
        self.step_counters: dict[int, Tally] = defaultdict(dict)
        self.user_counters: dict[int, Tally] = defaultdict(dict)
        self.new_path = SpillNames(stage.scratch, attempt.id)
        self.passes = MergePasses(stage.options, self.new_path, control)
        settings = stage.settings.with_values(_task_settings(stage, attempt))
        self.bench = Workbench(settings, KeyCodec(ValueCodec(classes)), control)
        self.outputs = Outputs(stage, attempt, self.bench)
        # Each step that a mapper ran for, with what it read from and wrote to.
        self.flows: list[tuple[Step, Source | Sink, Sink]] = []

    def shuffle_keys(self) -> KeyCodec:
        """A new codec for the keys as they are shuffled."""
        order, values = self.stage.recipe.order, self.bench.keys.values
        return KeyCodec(values) if order.is_plain else OrderedKeys(values, order)

    def context(self, step: Step, source: Source | None = None, file: str | None = None) -> Context:
        return Context(
            self.bench.settings,
            self.user_counters[step.number],
            files=self.stage.files,
            outputs=self.outputs,
            formats=step.outputs,
            input_file=file,
            source=source,
        )

    @contextmanager
    def chain(
        self,
        steps: Sequence[Step],
        last: Sink,
        source: Source | None = None,
        file: str | None = None,
    ) -> Iterator[Sink]:
        """A sink whose pairs go through the steps' mappers in turn, and then to `last`."""
        sinks = [last]
        for step in reversed(steps):
            context = self.context(step, source, file)
            sinks.insert(0, Link(step.mapper, context, sinks[0], self.bench.keys, step.number))
        yield sinks[0]
        for link in sinks[:-1]:
            assert isinstance(link, Link)
            link.close()
        self.flows += zip(steps, sinks, sinks[1:], strict=False)

    def tallies(self) -> tuple[Tally, dict[int, Tally]]:
        """The attempt's counters and each step's, once every sink has counted what it was given.
        What is not of a mapper belongs to the step that shuffles."""
        steps = self.step_counters
        shuffling = steps[self.stage.recipe.steps[-1].number]
        for counter, amount in self.counters.items():
            if counter[1] not in ("MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS"):
                shuffling.setdefault(counter, amount)
        for step, taken, given in self.flows:
            count(steps[step.number], MAP_INPUT_RECORDS=taken.records)
            count(steps[step.number], MAP_OUTPUT_RECORDS=given.records)
        total = dict(self.counters)
        for number, own in self.user_counters.items():
            add_tally(steps[number], own)
            add_tally(total, own)
        return total, dict(steps)


def _task_settings(stage: Stage, attempt: Attempt) -> dict[str, Any]:
    task = attempt.task
    settings = {
        REDUCERS.name: stage.reducers,
        "mapreduce.job.id": task.stage_id,
        "mapreduce.task.id": task.id,
        "mapreduce.task.attempt.id": attempt.id,
        "mapreduce.task.partition": task.number,
        "mapreduce.task.ismap": task.kind != REDUCE,
        "mapreduce.task.output.dir": attempt.directory,
    }
    if task.split:
        settings["mapreduce.map.input.file"] = task.split.file.name
        settings["mapreduce.map.input.start"] = task.split.start
        settings["mapreduce.map.input.length"] = task.split.length
    return settings
