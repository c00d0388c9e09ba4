"""Output in directories that are named after the keys, as Hive and Spark lay it out."""

import os
import re
from collections.abc import Sequence
from typing import Any

from fastmr.core.errors import UnusableRecord, shown
from fastmr.formats.base import Workbench
from fastmr.formats.names import NULL_PARTITION
from fastmr.formats.output import Destination, OutputFormat, Writer
from fastmr.formats.routing import Router
from fastmr.formats.text_output import TextOutput
from fastmr.settings import Settings

_LONGEST_NAME = 255
# What means something in a path, a glob, a URL or a shell, and bytes that are no text.
_UNSAFE = re.compile(r"[^\w .+-]")


class PartitionedOutput(OutputFormat):
    """Writes each pair, whole, under a directory for each of the key's first fields:
    `by="country"` gives country=fr/part-r-00000. A task holds one of its files open at a time."""

    def __init__(self, by: str | Sequence[str], format: OutputFormat | None = None) -> None:
        self.by = (by,) if isinstance(by, str) else tuple(by)
        self.format = format or TextOutput()
        if not self.by or not all(re.fullmatch(r"[^\W_][\w-]*", name) for name in self.by):
            raise ValueError(f"`by` takes names of letters, digits, - and _, not {by!r}")
        if not isinstance(self.format, OutputFormat):
            raise TypeError(f"format must be an OutputFormat, not {shown(format)}")

    def check(self, settings: Settings) -> None:
        self.format.check(settings)

    def working_bytes(self, settings: Settings) -> int:
        return self.format.working_bytes(settings)

    def commit_hooks(self) -> object:
        return self.format.commit_hooks()

    def open_writer(self, destination: Destination, bench: Workbench) -> Router:
        def open_writer(directory: str) -> Writer:
            path = os.path.join(destination.directory, directory)
            os.makedirs(path, exist_ok=True)
            return self.format.open_writer(destination._replace(directory=path), bench)

        return Router(bench.keys, len(self.by), self._directory_of, open_writer)

    def _directory_of(self, fields: tuple[Any, ...]) -> str:
        if len(fields) != len(self.by):
            raise UnusableRecord(
                f"the output is partitioned by {', '.join(self.by)}, so a key needs "
                f"{len(self.by)} fields, but has {shown(fields)}"
            )
        names = [f"{name}={_escaped(field)}" for name, field in zip(self.by, fields, strict=True)]
        for name, field in zip(names, fields, strict=True):
            if len(os.fsencode(name)) > _LONGEST_NAME:
                raise UnusableRecord(f"the key {shown(field)} is too long to name a directory")
        return os.path.join(*names)


def _escaped(field: object) -> str:
    if field is None:
        return NULL_PARTITION
    text = field.decode("utf-8", "surrogateescape") if isinstance(field, bytes) else str(field)
    errors = "surrogateescape" if isinstance(field, bytes) else "surrogatepass"
    return _UNSAFE.sub(
        lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode("utf-8", errors)), text
    )
