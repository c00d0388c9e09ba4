"""Text with a map for every so many lines."""

from contextlib import closing
from itertools import pairwise

from fastmr.core.control import Control
from fastmr.core.errors import BadInput
from fastmr.core.keys import KeyCodec
from fastmr.core.values import ValueCodec
from fastmr.formats.base import Split, Workbench
from fastmr.formats.lines import LineSource
from fastmr.formats.text import DecodedInput
from fastmr.settings import Settings
from fastmr.settings.inputs import LINES_PER_MAP

_MOST_MAPS = 1_000_000


class NLineInput(DecodedInput):
    """Lines as TextInput gives them, with each `lines` of a file a map of their own.

    `lines` defaults to the setting mapreduce.input.lineinputformat.linespermap, which is 1.
    """

    def __init__(
        self,
        lines: int | None = None,
        *,
        encoding: str | None = "utf-8",
        errors: str = "strict",
        compression: str | None = None,
    ) -> None:
        super().__init__(encoding, errors, compression)
        if lines is not None and not (isinstance(lines, int) and lines > 0):
            raise ValueError(f"lines must be a whole number from 1, not {lines!r}")
        self.lines = lines

    def own_splits(self, whole: Split, settings: Settings) -> list[Split]:
        wanted = self.lines or settings[LINES_PER_MAP]
        bench = Workbench(settings, KeyCodec(ValueCodec()), Control())
        firsts: list[int] = []

        def count(source: LineSource, error: Exception | None = None) -> None:
            nonlocal seen
            if seen % wanted == 0:
                firsts.append(source.position)
            seen += 1

        seen = 0
        with closing(self.open_lines(whole, bench)) as lines:
            lines.on_bad_record = count  # Its map will fail on it, or skip it.
            for _ in lines:
                count(lines)
                if len(firsts) > _MOST_MAPS:
                    raise BadInput(
                        f"{whole.file.name} would make more than {_MOST_MAPS} maps. Give each "
                        f"more lines, with NLineInput(lines) or {LINES_PER_MAP.name}"
                    )
            size = lines.bytes_read
        # A line belongs to the split that holds the byte before it.
        edges = [max(0, first - 1) for first in firsts]
        return [
            Split(whole.file, start, end - start, divisible=False)
            for start, end in pairwise([*edges, size - (len(edges) == 1 and size > 1)])
        ]

    def open_source(self, split: Split, bench: Workbench) -> LineSource:
        return self.open_lines(split, bench, ranged=True)
