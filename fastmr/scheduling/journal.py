"""A job's events, as JSON Lines. Whatever shows or stores a job's course listens to these."""

import json
import time
from collections.abc import Callable, Iterable
from typing import Any

FORMAT_VERSION = 1

Event = dict[str, Any]
Listener = Callable[[Event], None]


class Journal:
    def __init__(self, path: str, listeners: Iterable[Listener] = ()) -> None:
        self._listeners = list(listeners)
        # Line-buffered, so that a reader sees whole events even if the driver is killed.
        self._file = open(path, "x", buffering=1, encoding="ascii")  # noqa: SIM115
        self.record("journal", version=FORMAT_VERSION)

    def record(self, kind: str, **facts: object) -> None:
        event = {"event": kind, "time": round(time.time(), 3), **facts}
        self._file.write(json.dumps(event) + "\n")
        for listener in self._listeners:
            listener(event)

    def close(self) -> None:
        self._file.close()
