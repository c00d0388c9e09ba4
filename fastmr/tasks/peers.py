"""How a reducer on a cluster reaches the spills on other workers."""

from typing import NamedTuple, Protocol


class Peers(Protocol):
    @property
    def here(self) -> str:
        """The name of the worker that the attempt runs on."""

    def ask(self, request: object) -> object:
        """Have this worker carry out a request, and wait for its answer. Any thread may call it."""


class Request(NamedTuple):
    """On its way from a worker process to the cluster's worker that started it."""

    attempt_id: str
    number: int
    request: object
