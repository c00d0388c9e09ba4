"""What a task is told, and what it reports. All of it can be pickled."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastmr.core.runs import SortOptions, Spill
from fastmr.counters import Tally
from fastmr.formats.base import InputFormat, OutputFormat, Split
from fastmr.operators.base import NativeMapper, NativeReducer
from fastmr.settings import Settings

MAP, REDUCE = "m", "r"


class Feed(NamedTuple):
    """One input's way into the stage."""

    format: InputFormat
    mapper: Any


class Stage(NamedTuple):
    """A map, a shuffle and a reduce, with every choice made. With `bounds`, partitions are ranges
    of encoded keys."""

    feeds: tuple[Feed, ...]
    combiner: Any
    reducer: Any
    reducers: int
    partitioner: Callable[[Any, int], int] | None
    bounds: list[bytes] | None
    output_format: OutputFormat
    settings: Settings
    options: SortOptions
    scratch: str


def is_native(feeds: tuple[Feed, ...], output_format: OutputFormat, *reducing: Any) -> bool:
    """Whether tasks would run none of the user's code, and hardly ever need the GIL."""
    return (
        output_format.is_native
        and all(feed.format.is_native and isinstance(feed.mapper, NativeMapper) for feed in feeds)
        and all(part is None or isinstance(part, NativeReducer) for part in reducing)
    )


class Task(NamedTuple):
    job_id: str
    kind: str
    number: int
    feed: int = 0
    split: Split | None = None

    @property
    def id(self) -> str:
        return f"task{self.job_id.removeprefix('job')}_{self.kind}_{self.number:06d}"


class Attempt(NamedTuple):
    """`directory` is its own for output, if any. `map_outputs` is a reducer's manifest."""

    task: Task
    number: int = 0
    directory: str = ""
    map_outputs: str = ""

    @property
    def id(self) -> str:
        return f"attempt{self.task.id.removeprefix('task')}_{self.number}"


class Rest(NamedTuple):
    """The part of its split that a map has given back, and how long that would have taken it."""

    start: int
    length: int
    seconds: float


class Success(NamedTuple):
    attempt: Attempt
    counters: Tally
    spills: tuple[Spill, ...] = ()
    rest: Rest | None = None


class Failure(NamedTuple):
    """`error` is there only if the attempt ran in the driver's own process."""

    attempt: Attempt
    message: str
    details: str = ""
    error: BaseException | None = None


Outcome = Success | Failure
