"""What an overwrite refuses, and which partitions it keeps, wherever the output is stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fastmr.core.errors import BadInput, ExistingOutput
from fastmr.formats.base import InputFile
from fastmr.formats.names import is_hidden, is_partition
from fastmr.scheduling.committer import SUCCESS
from fastmr.settings import DROP_PARTITIONS


class Rules(NamedTuple):
    overwrite: bool = False
    mark_success: bool = True
    drop_partitions: bool = False
    cached: Sequence[InputFile] = ()

    def spared(self, inputs: Iterable[InputFile]) -> Iterator[tuple[InputFile, str]]:
        """What the old output must not hold, each with the words for it."""
        yield from ((file, f"the input {file.name}") for file in inputs)
        yield from ((file, f"the cached file {file.name}") for file in self.cached)


def already_exists(output: str) -> ExistingOutput:
    return ExistingOutput(
        f"the output {output} already exists. "
        "Name another, or replace it with --overwrite or overwrite=True"
    )


def holds(output: str, what: str) -> BadInput:
    return BadInput(f"the output {output} holds {what}, so it is not overwritten")


def not_a_jobs(output: str) -> BadInput:
    return BadInput(
        f"the output {output} is not a directory with {SUCCESS} in it, so it may not "
        "be a job's, and is not overwritten. Remove it yourself"
    )


def appeared(output: str) -> BadInput:
    return BadInput(f"the output {output} appeared while the job ran")


def kept_partitions(output: str, old: Iterable[str], new: Iterable[str]) -> list[str]:
    """The name=value directories that the `old` files lie in and the `new` ones do not.

    Raises if the new files are laid out another way, since a reader would then get both.
    """
    before, after = _levels(old), _levels(new)
    kept: list[str] = []
    for directory, was in before.items():
        if directory and directory not in after:
            continue
        now = after[directory]
        unwritten = sorted(was.partitions - now.partitions)
        other_columns = now.partitions and _columns(now.partitions) != _columns(was.partitions)
        if unwritten and (other_columns or (now.files and not was.files)):
            raise BadInput(
                f"the output {output} has the partition {directory}{unwritten[0]}, and this job "
                f"lays its output out another way. Set {DROP_PARTITIONS.name}=true to drop the "
                "old partitions, or name another output"
            )
        kept += (directory + name for name in unwritten)
    return sorted(kept)


def kept_notice(output: str, kept: list[str]) -> str:
    more = f" and {len(kept) - 3} more" if len(kept) > 3 else ""
    return (
        f"the output {output} keeps earlier partitions that this job did not write: "
        f"{', '.join(kept[:3])}{more}. Set {DROP_PARTITIONS.name}=true to drop them"
    )


class _Level(NamedTuple):
    partitions: set[str]
    files: set[str]


def _levels(paths: Iterable[str]) -> dict[str, _Level]:
    """What the top directory and each partition hold."""
    levels: dict[str, _Level] = defaultdict(lambda: _Level(set(), set()))
    for path in paths:
        directory, (*names, last) = "", path.split("/")
        for name in names:
            if not is_partition(name):
                break
            levels[directory].partitions.add(name)
            directory += f"{name}/"
            levels.setdefault(directory, _Level(set(), set()))
        else:
            if not is_hidden(last):
                levels[directory].files.add(last)
    return levels


def _columns(partitions: set[str]) -> set[str]:
    return {name.partition("=")[0] for name in partitions}
