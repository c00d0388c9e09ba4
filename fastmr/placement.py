"""Choose where a stage's tasks run, and with how much memory."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fastmr import settings
from fastmr.formats import codecs
from fastmr.formats.base import InputFile
from fastmr.formats.output import OutputFormat
from fastmr.operators.aggregators import Folding
from fastmr.scheduling.budget import Budget, Overheads, plan_budget
from fastmr.settings import Settings
from fastmr.sizes import MB
from fastmr.tasks.stage import Feed, Recipe

_STREAM_BUFFERS = 5 * MB
_LEAST_BLOCK_LIMIT = 8 * MB  # The window of plain xz.


class Placement(NamedTuple):
    """`executor` is "inline", "threads" or "processes". `settings` are the job's, with the limits
    that follow from the budget."""

    recipe: Recipe
    feeds: tuple[Feed, ...]
    executor: str
    budget: Budget
    settings: Settings


def place(
    recipe: Recipe,
    feeds: tuple[Feed, ...],
    files: Sequence[InputFile],
    chosen: Settings,
    asked: tuple[int | str | None, int | None, str | None],
    committing_bytes: int,
) -> Placement:
    """`asked` is the memory, workers and executor that the user gave."""
    memory, workers, executor = asked
    # A thread that waits for a store could not be stopped in time.
    is_local = all(file.store is None for file in files)
    if executor != "processes" and recipe.is_native(feeds) and is_local:
        executor = "threads"
    executor = executor or "processes"
    libraries, buffers = _libraries(recipe, feeds, files), _decoder_bytes(files)
    writers = sum(output.working_bytes(chosen) for output in _outputs(recipe))
    combiner = recipe.reducer if recipe.combiner is None else recipe.combiner
    budget = plan_budget(
        memory,
        1 if executor == "inline" else workers,
        chosen,
        in_threads=executor != "processes",
        has_table=isinstance(combiner, Folding) and not callable(recipe.partitioner),
        extra=Overheads(
            driver=max(libraries, committing_bytes) + buffers,
            worker=libraries * (executor == "processes") + buffers + writers,
        ),
    )
    if executor == "inline":
        budget.notices.extend(_not_inline(chosen))
    if settings.MAX_BLOCK.name not in chosen.given:
        spare = max(_LEAST_BLOCK_LIMIT, budget.memory // (2 * budget.workers))
        if spare < chosen[settings.MAX_BLOCK]:
            chosen = chosen.with_values({settings.MAX_BLOCK.name: spare})
    return Placement(recipe, feeds, executor, budget, chosen)


def _outputs(recipe: Recipe) -> Iterator[OutputFormat]:
    yield from filter(None, [recipe.output_format])
    yield from (named for step in (*recipe.steps, *recipe.after) for named in step.outputs.values())


def _libraries(recipe: Recipe, feeds: tuple[Feed, ...], files: Sequence[InputFile]) -> int:
    formats = (*_outputs(recipe), *(feed.format for feed in feeds))
    stores = (file.store.overhead_bytes for file in files if file.store)
    return max(getattr(f, "overhead_bytes", 0) for f in formats) + max(stores, default=0)


def _decoder_bytes(files: Sequence[InputFile]) -> int:
    used = filter(None, {codecs.by_suffix(file.name) for file in files})
    return max((codec.decoder_bytes + _STREAM_BUFFERS for codec in used), default=0)


def _not_inline(chosen: Settings) -> list[str]:
    rows = [settings.TIMEOUT, settings.CHILD_ENVIRONMENT]
    for sides in (settings.TASK_MEMORY, settings.SPECULATIVE, settings.ENVIRONMENT):
        rows += sides.values()
    return [
        f'the setting {name} has no effect with executor="inline"'
        for name, value in chosen.given.items()
        if value and any(name == row.name or name.startswith(f"{row.name}.") for row in rows)
    ]
