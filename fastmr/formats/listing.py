"""Turn paths, URLs, directories and globs into a list of files, by Hadoop's rules."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from fastmr.core.errors import BadInput, MissingInput
from fastmr.formats import globs
from fastmr.formats.base import InputFile
from fastmr.formats.names import is_hidden, is_partition, is_url, local_path
from fastmr.formats.trees import UNKNOWN_SIZE as UNKNOWN_SIZE
from fastmr.formats.trees import Entry, LocalTree, Tree
from fastmr.masking import masked_urls
from fastmr.settings import IGNORE_SUBDIRS, RECURSIVE, Settings

STANDARD_INPUT = "-"

# An LZO file's index, and what older tools leave in a bucket to stand for a directory.
_NEVER_DATA = (".lzo.index", ".lzo.index.tmp", "_$folder$")


def list_files(
    pattern: str, settings: Settings, storage_options: Mapping[str, Any] | None = None
) -> list[InputFile]:
    """The files that `pattern` stands for, sorted bytewise. A pipe has UNKNOWN_SIZE.

    A name that exists is taken as it is, whatever characters it holds.
    """
    if pattern == STANDARD_INPUT:
        return [InputFile("standard input", pattern, UNKNOWN_SIZE)]
    tree: Tree = LocalTree()
    if not is_url(pattern):
        path = local_path(pattern)
    elif len(urls := re.split(r",(?=[A-Za-z][\w+.-]*:/)", pattern)) > 1:
        return [file for url in urls for file in list_files(url, settings, storage_options)]
    else:
        from fastmr.formats.stores import store_for
        from fastmr.formats.stores.tree import StoreTree

        store, path = store_for(pattern, storage_options, settings)
        tree = StoreTree(store)
        if not store.has_directories:
            return [tree.file(tree.entry(path) or _missing(path))]

    recursive = settings[RECURSIVE]
    if path and (entry := tree.entry(path)):
        matches = [entry]
    elif len(parts := _comma_separated(pattern)) > 1 and all(parts):
        try:
            return [file for part in parts for file in list_files(part, settings, storage_options)]
        except BadInput as error:
            raise type(error)(f"{error} (of the list {masked_urls(pattern)})") from None
    elif not globs.is_glob(path):
        matches = [_missing(path)]
    elif matches := globs.matches(tree, path):
        recursive = recursive or globs.is_deep(path)
    else:
        raise MissingInput(f"the input {masked_urls(path)} matches no file")
    walk = _Walk(tree, recursive, settings[IGNORE_SUBDIRS])
    entries = {entry.path: entry for match in matches for entry in walk.files_at(match)}
    return [tree.file(entries[path]) for path in sorted(entries, key=os.fsencode)]


def _missing(path: str) -> Entry:
    raise MissingInput(f"the input {masked_urls(path)} does not exist")


def _comma_separated(pattern: str) -> list[str]:
    parts, depth = [""], 0
    for character in pattern:
        depth += (character in "{[") - (character in "}]")
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


class _Walk:
    def __init__(self, tree: Tree, recursive: bool, ignores_directories: bool) -> None:
        self._tree = tree
        self._recursive = recursive
        self._ignores_directories = ignores_directories

    def files_at(self, entry: Entry, above: tuple[str, ...] = ()) -> Iterator[Entry]:
        if not entry.is_directory:
            if not entry.path.lower().endswith(_NEVER_DATA):
                yield entry
            return
        identity = self._tree.identity(entry.path)
        if identity in above:
            raise BadInput(f"the input {entry.path} is a link to a directory that holds it")
        wanted = [child for child in self._tree.children(entry.path) if self._wants(entry, child)]
        if any(child.is_directory for child in wanted):
            self._tree.will_walk(entry.path)
        for child in wanted:
            yield from self.files_at(child, (*above, identity))

    def _wants(self, directory: Entry, child: Entry) -> bool:
        if is_hidden(child.name):
            return False
        if self._recursive or not child.is_directory:
            return True
        if not self._ignores_directories and not is_partition(child.name):
            raise BadInput(
                f"the input {directory.path} holds the directory {child.name}. Set "
                f"{RECURSIVE.name}=true to read it too, or {IGNORE_SUBDIRS.name}=true to leave "
                "it out"
            )
        return not self._ignores_directories
