"""The job API: describe a job, then run it."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from fastmr.core.errors import BadInput, shown
from fastmr.core.keys import KeyCodec
from fastmr.driver import Resources, Result, Run, Shuffle
from fastmr.errors import Notice
from fastmr.formats.base import InputFormat, OutputFormat
from fastmr.formats.memory import SpoolInput, SpoolOutput, read_spool
from fastmr.formats.text import TextInput, TextOutput
from fastmr.operators.base import NativeMapper, NativeReducer
from fastmr.scheduling.committer import DirectoryCommitter, ScratchCommitter
from fastmr.scheduling.journal import Event, Listener
from fastmr.scratch import Scratch, StrPath
from fastmr.settings import MARK_SUCCESS, MAX_REDUCERS
from fastmr.tasks.classes import Mapper, Reducer
from fastmr.tasks.stage import Feed

MapperLike = Callable[[Any], Any] | Mapper | type[Mapper] | NativeMapper
ReducerLike = Callable[[Any, Iterator[Any]], Any] | Reducer | type[Reducer] | NativeReducer


class Input:
    """Paths, directories or globs, with a format or a mapper in place of the job's."""

    def __init__(
        self,
        paths: StrPath | Iterable[StrPath],
        format: InputFormat | None = None,
        *,
        mapper: MapperLike | None = None,
    ) -> None:
        several = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
        self.paths = tuple(os.fsdecode(path) for path in several)
        self.format = format
        self.mapper = mapper
        _check_instance("format", format, InputFormat)
        _check_code("mapper", mapper, Mapper, NativeMapper)

    def __repr__(self) -> str:
        return f"Input({list(self.paths)!r})"


Inputs = StrPath | Input | Iterable[StrPath | Input]


@dataclass(frozen=True, kw_only=True)
class Job:
    """A description of a job. A missing mapper or reducer is the identity.

    `reducers` is the number of part files: 0 makes a map-only job, and by default it follows
    from the input's size. `partitioner(key, reducers)` returns a key's partition.
    """

    mapper: MapperLike | None = None
    combiner: ReducerLike | None = None
    reducer: ReducerLike | None = None
    reducers: int | None = None
    partitioner: Callable[[Any, int], int] | None = None
    input_format: InputFormat | None = None
    output_format: OutputFormat | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        _check_code("mapper", self.mapper, Mapper, NativeMapper)
        _check_code("combiner", self.combiner, Reducer, NativeReducer)
        _check_code("reducer", self.reducer, Reducer, NativeReducer)
        _check_instance("input_format", self.input_format, InputFormat)
        _check_instance("output_format", self.output_format, OutputFormat)
        if isinstance(self.combiner, NativeReducer) and not self.combiner.can_combine:
            raise ValueError(
                f"{self.combiner!r} would be wrong as a combiner, since it may run any number of "
                "times. Make it the reducer, and it combines on the map side by itself"
            )
        if self.partitioner is not None and not callable(self.partitioner):
            raise TypeError(f"the partitioner must be a function, not {shown(self.partitioner)}")
        if self.reducers is not None and self.reducers not in range(MAX_REDUCERS + 1):
            raise ValueError(f"reducers must be from 0 to {MAX_REDUCERS}, not {self.reducers!r}")

    def run(
        self,
        inputs: Inputs,
        output: StrPath,
        *,
        memory: int | str | None = None,
        workers: int | None = None,
        settings: Mapping[str, object] | None = None,
        scratch: StrPath | None = None,
        overwrite: bool = False,
        executor: str | None = None,
    ) -> Result:
        """Run the job into the directory `output`, or raise JobFailed and leave none.

        `memory` is one budget for all its processes. `settings` takes Hadoop's property names and
        your own. `executor="inline"` runs your code in this process, as a debugger needs.
        """
        resources = Resources(memory, workers, scratch, executor)
        return run_job(self, inputs, output, resources, settings, overwrite, _warn_of_notices)

    def collect(
        self,
        source: Input | Iterable[Any],
        *,
        memory: int | str | None = None,
        workers: int | None = None,
        settings: Mapping[str, object] | None = None,
        scratch: StrPath | None = None,
        executor: str | None = None,
    ) -> "Collected":
        """Run the job on an Input or an iterable of records, and iterate over its output pairs."""
        if isinstance(source, str | bytes | os.PathLike):
            raise TypeError(
                f"collect() takes records or an Input, not the bare {shown(source)}. "
                "Use fastmr.Input(path) for a file, or a list for a single record"
            )
        resources = Resources(memory, workers, scratch, executor)
        with Run(self.name, settings, resources, [_warn_of_notices]) as run:
            if isinstance(source, Input) or _is_list_of_inputs(source):
                _add_inputs(self, run, source)
            else:
                spool = SpoolInput(
                    source, os.path.join(run.scratch.path, "records"), run.new_keys()
                )
                run.add_files([spool.file], Feed(spool, self.mapper))
            committer = ScratchCommitter()
            result = run.execute(_shuffle(self, SpoolOutput()), committer)
            run.keeps_scratch = True
            return Collected(committer.parts, run.new_keys(), run.scratch, result)


class Collected(Iterator[tuple[Any, Any]]):
    """A finished job's pairs, part by part, and its `result`. They wait in scratch files, which
    go when it is exhausted, closed or dropped."""

    def __init__(self, parts: list[str], keys: KeyCodec, scratch: Scratch, result: Result) -> None:
        self.result = result
        self._scratch = scratch
        self._pairs = (pair for part in parts for pair in read_spool(part, keys))

    def __next__(self) -> tuple[Any, Any]:
        try:
            pair: tuple[Any, Any] = next(self._pairs)
        except BaseException:
            self.close()
            raise
        return pair

    def close(self) -> None:
        self._pairs.close()
        self._scratch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def run_job(
    job: Job,
    inputs: Inputs,
    output: StrPath,
    resources: Resources,
    settings: Mapping[str, object] | None,
    overwrite: bool,
    listener: Listener,
) -> Result:
    with Run(job.name, settings, resources, [listener]) as run:
        _add_inputs(job, run, inputs)
        committer = DirectoryCommitter(
            os.fsdecode(output), overwrite=overwrite, mark_success=run.settings[MARK_SUCCESS]
        )
        return run.execute(_shuffle(job, job.output_format or TextOutput()), committer)


def _add_inputs(job: Job, run: Run, inputs: Inputs) -> None:
    several = [inputs] if isinstance(inputs, str | bytes | os.PathLike | Input) else list(inputs)
    if not several:
        raise BadInput("the job has no input")
    for given in several:
        source = given if isinstance(given, Input) else Input(given)
        mapper = job.mapper if source.mapper is None else source.mapper
        default = mapper.default_format() if isinstance(mapper, NativeMapper) else TextInput()
        run.add_paths(source.paths, Feed(source.format or job.input_format or default, mapper))


def _is_list_of_inputs(source: object) -> bool:
    listed = source if isinstance(source, list | tuple) else ()
    return bool(listed) and all(isinstance(item, Input) for item in listed)


def _shuffle(job: Job, output_format: OutputFormat) -> Shuffle:
    reducers = None if job.reducers is None else int(job.reducers)
    return Shuffle(output_format, job.combiner, job.reducer, reducers, job.partitioner)


def _warn_of_notices(event: Event) -> None:
    if event["event"] == "notice":
        warnings.warn(event["text"], Notice, stacklevel=1)


def _check_instance(role: str, given: object, kind: type) -> None:
    if given is not None and not isinstance(given, kind):
        hint = f". Write {given.__name__}()" if isinstance(given, type) else ""
        raise TypeError(f"{role} must be an {kind.__name__}, not {shown(given)}{hint}")


def _check_code(role: str, code: object, user_class: type, native_class: type) -> None:
    if isinstance(code, type):
        if issubclass(code, native_class):
            raise TypeError(f"the {role} is the class {code.__name__}. Write {code.__name__}()")
        fits = issubclass(code, user_class)
    else:
        fits = code is None or callable(code) or isinstance(code, user_class | native_class)
    if not fits:
        raise TypeError(
            f"the {role} must be a function, a fastmr.{user_class.__name__} or a built-in {role}, "
            f"not {shown(code)}"
        )
