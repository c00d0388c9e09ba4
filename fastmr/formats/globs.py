"""Hadoop's globs, and `**` for any depth, over local directories and stores alike."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from fastmr.formats.names import is_hidden
from fastmr.formats.trees import Entry, Tree

_ANY_DEPTH = "**"
_WILDCARD = r"[*?\[]"


def is_glob(pattern: str) -> bool:
    return bool(re.search(_WILDCARD, pattern)) or "{" in pattern


def is_deep(pattern: str) -> bool:
    return any(_ANY_DEPTH in choice.split("/") for choice in _without_braces(pattern))


def matches(tree: Tree, pattern: str) -> list[Entry]:
    """Each once, in no order."""
    found: dict[str, Entry] = {}
    for choice in _without_braces(pattern) - {""}:
        wildcard = re.search(_WILDCARD, choice)
        start = choice.rfind("/", 0, wildcard.start()) + 1 if wildcard else len(choice)
        if top := tree.entry(choice[:start]):
            parts = re.split("/+", choice[start:]) if wildcard else []
            found |= {entry.path: entry for entry in _below(tree, top, parts)}
    return list(found.values())


def _without_braces(pattern: str) -> set[str]:
    found = re.search(r"\{([^{}]*)\}", pattern)
    if not found:
        return {pattern}
    start, end = pattern[: found.start()], pattern[found.end() :]
    return {done for word in found[1].split(",") for done in _without_braces(start + word + end)}


def _below(tree: Tree, entry: Entry, parts: list[str]) -> Iterator[Entry]:
    if not parts:
        yield entry
    elif not entry.is_directory:
        return
    elif all(part in ("", _ANY_DEPTH) for part in parts):
        yield entry  # A directory stands for what it holds.
    elif parts[0] == _ANY_DEPTH:
        tree.will_walk(entry.path)
        yield from _below(tree, entry, parts[1:])
        for child in tree.children(entry.path):
            # As in shells. A link such as `latest` would have its files read twice.
            if not is_hidden(child.name) and not child.is_link:
                yield from _below(tree, child, parts)
    else:
        for child in _named(tree, entry.path, parts[0]):
            yield from _below(tree, child, parts[1:])


def _named(tree: Tree, directory: str, part: str) -> Iterator[Entry]:
    wildcard = re.search(_WILDCARD, part)
    if not wildcard:
        separator = "/" if directory and not directory.endswith("/") else ""
        if child := tree.entry(directory + separator + part):
            yield child
        return
    part = part.replace("[^", "[!")
    for child in tree.children(directory, part[: wildcard.start()]):
        # A wildcard finds no hidden name, unless the pattern itself spells its first character.
        if (is_hidden(part) or not is_hidden(child.name)) and fnmatchcase(child.name, part):
            yield child
