"""Turn paths, directories and globs into a list of files, by Hadoop's rules."""

import glob
import os
import re
import stat
from collections.abc import Iterator, Mapping
from typing import Any

from fastmr.core.errors import BadInput, MissingInput
from fastmr.formats.access import stamp_of
from fastmr.formats.base import InputFile
from fastmr.settings import IGNORE_SUBDIRS, RECURSIVE, Settings

STANDARD_INPUT = "-"
UNKNOWN_SIZE = -1

_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")


def list_files(
    pattern: str, settings: Settings, storage_options: Mapping[str, Any] | None = None
) -> list[InputFile]:
    """The files that `pattern` stands for, sorted bytewise. A pipe has UNKNOWN_SIZE.

    A name that exists is taken as it is, whatever characters it holds.
    """
    if pattern == STANDARD_INPUT:
        return [InputFile("standard input", pattern, UNKNOWN_SIZE)]
    if os.path.lexists(pattern):
        matches = [pattern]
    elif len(parts := _comma_separated(pattern)) > 1 and all(parts):
        try:
            return [file for part in parts for file in list_files(part, settings)]
        except BadInput as error:
            raise type(error)(f"{error} (of the list {pattern})") from None
    else:
        matches = _glob(pattern)
    files = [file for match in matches for file in _files_at(match, settings)]
    return sorted(files, key=lambda file: os.fsencode(file.name))


def _comma_separated(pattern: str) -> list[str]:
    parts, depth = [""], 0
    for character in pattern:
        depth += (character in "{[") - (character in "}]")
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def _glob(pattern: str) -> list[str]:
    if not re.search(r"[*?\[{]", pattern):
        raise MissingInput(f"the input {pattern} does not exist")
    matches = {
        match
        for choice in _without_braces(pattern)
        for match in glob.glob(choice.replace("[^", "[!"))
        if _is_visible(match, choice)
    }
    if not matches:
        raise MissingInput(f"the input {pattern} matches no file")
    return list(matches)


def _without_braces(pattern: str) -> set[str]:
    found = _INNERMOST_BRACES.search(pattern)
    if not found:
        return {pattern}
    start, end = pattern[: found.start()], pattern[found.end() :]
    return {done for word in found[1].split(",") for done in _without_braces(start + word + end)}


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def _is_visible(match: str, pattern: str) -> bool:
    """A wildcard finds no hidden name, unless the pattern itself spells its first character."""
    names, wanted = (filter(None, reversed(path.split(os.sep))) for path in (match, pattern))
    pairs = zip(names, wanted, strict=False)
    return all(_is_hidden(part) or not _is_hidden(name) for name, part in pairs)


def _files_at(path: str, settings: Settings, above: tuple[str, ...] = ()) -> Iterator[InputFile]:
    try:
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            yield _file(path, status)
            return
        names = os.listdir(path)
    except OSError as error:
        raise BadInput(f"the input {path} cannot be read: {error.strerror}") from None

    real = os.path.realpath(path)
    if real in above:
        raise BadInput(f"the input {path} is a link to a directory that holds it")
    for name in names:
        child = os.path.join(path, name)
        if _is_hidden(name):
            continue
        if settings[RECURSIVE] or not os.path.isdir(child):
            yield from _files_at(child, settings, (*above, real))
        elif not settings[IGNORE_SUBDIRS]:
            raise BadInput(
                f"the input {path} holds the directory {name}. Set {RECURSIVE.name}=true to read "
                f"it too, or {IGNORE_SUBDIRS.name}=true to leave it out"
            )


def _file(path: str, status: os.stat_result) -> InputFile:
    unsized = InputFile(path, os.path.abspath(path), UNKNOWN_SIZE)
    if not stat.S_ISREG(status.st_mode):
        return unsized
    with open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        # Files under /proc and /sys do not have the size that they report.
        misreported = status.st_blocks == 0 and status.st_size <= 1 << 16
        if misreported and len(file.read(status.st_size + 1)) != status.st_size:
            return unsized
        return unsized._replace(size=status.st_size, stamp=stamp_of(file.fileno(), status))
