"""Loaders that run once in each process, however many tasks it runs."""

import functools
import os
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# Kept here and not in the loader, which is pickled with the job and may be unpickled many times.
_loaded: dict[Hashable, Any] = {}
_loading = threading.RLock()
_seconds: list[float] = []


def per_worker(loader: Callable[P, T]) -> Callable[P, T]:
    """Make `loader` run once in each worker process, for each set of (hashable) arguments.

    What it returns is never pickled, so it may be a model, a connection or a lock.
    """
    token = os.urandom(16)

    @functools.wraps(loader)
    def cached(*args: P.args, **kwargs: P.kwargs) -> T:
        result: T = load_once((token, args, *kwargs.items()), lambda: loader(*args, **kwargs))
        return result

    return cached


def load_once(key: Hashable, load: Callable[[], Any]) -> Any:
    if key not in _loaded:
        with _loading:
            if key not in _loaded:
                started = time.monotonic()
                _loaded[key] = load()
                _seconds.append(time.monotonic() - started)
    return _loaded[key]


def seconds_loading() -> float:
    """How long loaders have taken in this process."""
    return sum(_seconds)
