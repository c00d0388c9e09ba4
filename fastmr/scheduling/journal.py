"""A job's events. Whatever shows or stores a job's course listens to these: see docs/journal.md."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastmr.masking import Scrubber

FORMAT_VERSION = 1

Event = dict[str, Any]
Listener = Callable[[Event], None]


class Journal:
    """No secret that `scrub` knows reaches a listener, or `notices`."""

    def __init__(self, listeners: Iterable[Listener], scrub: Scrubber) -> None:
        self.scrub = scrub
        self.notices: dict[str, None] = {}
        self._listeners = list(listeners)

    def record(self, kind: str, /, **facts: object) -> None:
        event = {"event": kind, "time": round(time.time(), 3), **facts}
        if self.scrub.may_change(repr(facts)):
            event = self.scrub.within(event)
        _give(event, iter(self._listeners))

    def tell(self, *notices: str) -> None:
        """Each notice is given once."""
        for notice in map(self.scrub, notices):
            if notice not in self.notices:
                self.notices[notice] = None
                self.record("notice", text=notice)


def _give(event: Event, listeners: Iterator[Listener]) -> None:
    """Each gets the event, even if one before it has raised."""
    if (listener := next(listeners, None)) is not None:
        try:
            listener(event)
        finally:
            _give(event, listeners)
