"""The list of all maps' spills, in input order. It is written once, and each reducer reads it."""

import json
from collections.abc import Iterable, Sequence

from fastmr.core.runs import Spill


def write_manifest(path: str, map_outputs: Iterable[Sequence[Spill]]) -> None:
    with open(path, "w", encoding="ascii") as file:
        file.write(json.dumps(list(map_outputs)))


def read_manifest(path: str) -> list[list[Spill]]:
    with open(path, encoding="ascii") as file:
        return [[Spill(*spill) for spill in spills] for spills in json.load(file)]
