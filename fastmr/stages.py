"""Run one stage of a job: make its choices, pick its executor, and hand it to the scheduler."""

import os
from contextlib import closing
from typing import NamedTuple

from fastmr import settings
from fastmr.cache import Cache
from fastmr.core.classes import ClassTable
from fastmr.executors.inline import InlineExecutor, ThreadExecutor
from fastmr.formats.base import InputFile, Split
from fastmr.operators.aggregators import Folding
from fastmr.scheduling import plan
from fastmr.scheduling.budget import Budget, plan_budget
from fastmr.scheduling.committer import Committer
from fastmr.scheduling.journal import Journal
from fastmr.scheduling.scheduler import Done, Executor, Schedule, Scheduler
from fastmr.settings import Settings
from fastmr.tasks.stage import Feed, Recipe, Stage


class Placement(NamedTuple):
    """`executor` is "inline", "threads" or "processes"."""

    executor: str
    budget: Budget


def place(
    recipe: Recipe,
    feeds: tuple[Feed, ...],
    chosen: Settings,
    memory: int | str | None,
    workers: int | None,
    asked: str | None,
) -> Placement:
    executor = asked or "processes"
    if asked != "processes" and recipe.is_native(feeds):
        executor = "threads"
    combiner = recipe.reducer if recipe.combiner is None else recipe.combiner
    budget = plan_budget(
        memory,
        1 if executor == "inline" else workers,
        chosen,
        in_threads=executor != "processes",
        has_table=isinstance(combiner, Folding) and not callable(recipe.partitioner),
    )
    return Placement(executor, budget)


class StageRunner(NamedTuple):
    """What the stages of one job share."""

    name: str | None
    settings: Settings
    scratch: str
    classes: ClassTable
    cache: Cache
    committer: Committer
    journal: Journal

    def run(
        self,
        stage_id: str,
        recipe: Recipe,
        feeds: tuple[Feed, ...],
        files: list[tuple[int, InputFile]],
        placement: Placement,
    ) -> Done:
        budget = placement.budget
        wholes = [
            (feed, feeds[feed].format.whole_split(file, self.settings)) for feed, file in files
        ]
        schedule = self._schedule(stage_id, recipe, wholes, budget.workers)
        stage = Stage(
            feeds,
            recipe,
            schedule.reducers,
            self.settings,
            budget.options,
            self.scratch,
            self.cache.files,
        )
        self.journal.record(
            "stage_started",
            stage_id=stage_id,
            name=self.name,
            executor=placement.executor,
            memory=budget.memory,
            workers=budget.workers,
            scratch=self.scratch,
            options=budget.options._asdict(),
            maps=len(schedule.maps),
            reducers=schedule.reducers,
            uber=schedule.in_turn,
        )
        with closing(self._executor(stage_id, stage, placement)) as executor:
            return Scheduler(schedule, executor, self.committer, self.journal).run()

    def _schedule(
        self, stage_id: str, recipe: Recipe, wholes: list[tuple[int, Split]], workers: int
    ) -> Schedule:
        chosen, size = self.settings, sum(whole.file.size for _, whole in wholes)
        reducers = recipe.reducers
        if recipe.output_format and recipe.output_format.joins_parts:
            reducers = reducers or plan.ranges_for_one_file(size, workers)
        elif reducers is None:
            reducers = plan.default_reducers(size)
        maps = plan.plan_maps(wholes, workers, chosen)
        return Schedule(
            stage_id,
            files=wholes,
            maps=maps,
            total_order=recipe.total_order,
            reducers=reducers,
            manifest=os.path.join(self.scratch, f"{stage_id}.map-outputs.json"),
            in_turn=plan.is_small(maps, reducers, size, chosen),
            stays_in_turn=bool(chosen[settings.UBER]),
            may_recut=chosen[settings.MIN_SPLIT] is None and chosen[settings.MAX_SPLIT] is None,
        )

    def _executor(self, stage_id: str, stage: Stage, placement: Placement) -> Executor:
        if placement.executor == "threads":
            return ThreadExecutor(stage, self.classes, placement.budget.workers)
        if placement.executor == "inline":
            return InlineExecutor(stage, self.classes, self.cache.modules)
        # These take a while to import, which native jobs are spared.
        from fastmr.executors.processes import ProcessExecutor
        from fastmr.executors.shipping import ship

        stage_file = os.path.join(self.scratch, f"{stage_id}.pickle")
        ship(stage, self.classes, stage_file)
        return ProcessExecutor(stage_file, placement.budget.workers, self.cache.modules)
