"""Profile the attempts that mapreduce.task.profile asks for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastmr import settings
from fastmr.settings import Settings
from fastmr.tasks.stage import SAMPLE, Task

_HOTTEST = 25


def is_profiled(task: Task, chosen: Settings) -> bool:
    if not chosen[settings.PROFILE] or task.kind == SAMPLE:
        return False
    for part in filter(None, chosen[settings.PROFILED[task.side]].split(",")):
        first, dash, last = part.partition("-")
        if int(first or 0) <= task.number <= int((last or task.number) if dash else first):
            return True
    return False


@contextmanager
def profiled(path: str) -> Iterator[dict[str, Any]]:
    """Write a pstats file. Afterwards, the dict holds what the journal says of it."""
    import cProfile
    import pstats

    from fastmr.tracebacks import is_ours

    summary: dict[str, Any] = {}
    with cProfile.Profile() as profile:
        yield summary
    profile.dump_stats(path)
    rows = pstats.Stats(profile).stats  # type: ignore[attr-defined]
    called: dict[Any, list[Any]] = {}
    for function, (*_, callers) in rows.items():
        for caller in callers:
            called.setdefault(caller, []).append(function)

    # The user's functions, and whatever those call that is not ours.
    found = [f for f in rows if not is_ours(f[0]) and not _is_library(f[0])]
    seen = set(found)
    for function in found:
        more = [f for f in called.get(function, ()) if f not in seen and not is_ours(f[0])]
        seen.update(more)
        found += more
    hottest = sorted(found, key=lambda function: -rows[function][2])[:_HOTTEST]
    summary["file"] = path
    summary["functions"] = [
        (name, file, line, *(round(figure, 4) for figure in rows[file, line, name][1:4]))
        for file, line, name in hottest
    ]


def _is_library(file: str) -> bool:
    standard = file.startswith(os.path.dirname(os.__file__)) and "site-packages" not in file
    return standard or file == "~" or file.startswith("<frozen")
