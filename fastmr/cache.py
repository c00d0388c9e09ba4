"""Hadoop's distributed cache: files, archives and modules that every task can reach.

Files are copied to scratch when the job starts, so tasks cannot change the user's own.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fastmr.core.errors import BadInput, MissingInput
from fastmr.scratch import StrPath

Paths = StrPath | Iterable[StrPath]


class Cache(NamedTuple):
    files: dict[str, str]
    modules: list[str]  # For sys.path.


def listed(paths: Paths) -> list[str]:
    several = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
    return [os.fsdecode(path) for path in several]


def local_path(path: str) -> str:
    if "://" in path and not path.startswith("file:"):
        raise BadInput(f"{path} is not a local path, and fastmr reads local files")
    return path.removeprefix("file://").removeprefix("file:")


def fill_cache(
    directory: str,
    files: Paths,
    archives: Paths,
    modules: Paths,
    storage_options: Mapping[str, Any] | None = None,
) -> Cache:
    cache = Cache({}, [])
    sources: dict[str, tuple[str, bool]] = {}
    for entries, is_archive in ((files, False), (archives, True)):
        for entry in listed(entries):
            path, alias = _path_and_alias(entry)
            source = os.path.realpath(path), is_archive
            if sources.setdefault(alias, source) != source:
                raise BadInput(f"two cached files are named {alias}. Rename one with PATH#ALIAS")
            if alias in cache.files:
                continue
            cache.files[alias] = target = os.path.join(directory, "files", alias)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if is_archive:
                from fastmr.archives import unpack  # Slow to import.

                unpack(path, target)
            else:
                _copy(path, target, os.path.dirname(directory))
    for number, path in enumerate(listed(modules)):
        cache.modules.append(_importable(_existing(path), os.path.join(directory, str(number))))
    return cache


def _existing(path: str) -> str:
    path = path if os.path.exists(path) else local_path(path)
    if not os.path.exists(path):
        raise MissingInput(f"the file {path}, which is to be cached, does not exist")
    return path


def _path_and_alias(entry: str) -> tuple[str, str]:
    path, mark, alias = entry.rpartition("#")
    if not mark or os.path.exists(entry):
        path, alias = entry, os.path.basename(os.path.abspath(entry))
    if alias in ("", os.curdir, os.pardir) or os.sep in alias:
        raise BadInput(f"in {entry}, the alias has to be a plain file name")
    return _existing(path), alias


def _copy(path: str, target: str, scratch: str) -> None:
    if os.path.isdir(path):
        os.mkdir(target)
        for name in os.listdir(path):
            if name != os.path.basename(scratch):  # It may lie inside the directory.
                _copy(os.path.join(path, name), os.path.join(target, name), scratch)
    else:
        shutil.copyfile(path, target)
        os.chmod(target, stat.S_IRUSR | stat.S_IXUSR)  # It may be a streaming job's program.


def is_module(path: str) -> bool:
    return path.endswith(".py") or os.path.exists(os.path.join(path, "__init__.py"))


def _importable(path: str, directory: str) -> str:
    """A module or a package is put in a directory of its own. A zip, or a directory of modules,
    goes on the path as it is."""
    if path.lower().endswith(".jar"):
        raise BadInput(f"{path} is a Java library, and fastmr runs no Java")
    if not is_module(path):
        return os.path.abspath(path)
    os.makedirs(directory)
    name = os.path.basename(os.path.abspath(path))
    os.symlink(os.path.abspath(path), os.path.join(directory, name))
    return directory
