"""Any other store, such as gs:// or hdfs://, through the methods that all of fsspec's share."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar

import fsspec

from fastmr.core.errors import BadInput
from fastmr.formats.access import StoreError, changed
from fastmr.formats.base import InputFile
from fastmr.formats.stores.background import pause
from fastmr.formats.stores.base import (
    UPLOAD_PART_BYTES,
    DirectoryStore,
    Patience,
    as_directory,
    is_passing_status,
)
from fastmr.formats.stores.options import merged, split_options
from fastmr.formats.trees import UNKNOWN_SIZE, Entry
from fastmr.sizes import MB

T = TypeVar("T")

# What file systems call a file's version or time, the surest first.
_VERSIONS = ("generation", "etag", "ETag", "mtime", "modificationTime", "last_modified", "created")


class GeneralStore(DirectoryStore):
    def __init__(self, url: str, user: str, given: Mapping[str, Any], patience: Patience) -> None:
        self._protocol, _, rest = url.partition("://")
        try:
            kind = fsspec.get_filesystem_class(self._protocol)
        except ValueError:
            raise BadInput(f"{url} is not in a kind of store that fsspec knows") from None
        except ImportError as error:
            package = getattr(error.__cause__, "name", None) or ""
            command = f". Install it with: pip install {package.partition('.')[0]}"
            raise BadInput(f"{url} needs a package: {error}{command if package else ''}") from None
        aliases = [kind.protocol] if isinstance(kind.protocol, str) else kind.protocol
        self._kind = aliases[0]
        shared, own = split_options(given, (*aliases, self._protocol))
        in_url = kind._get_kwargs_from_urls(f"{self._protocol}://{user}@{rest}" if user else url)
        super().__init__(merged(merged(shared, own), in_url), patience)

    def location(self, url: str) -> str:
        path = self._ask(url, "read", lambda _, path: path)
        return f"{self._kind}://{path.strip('/')}"

    def entry(self, url: str) -> Entry | None:
        def request(system: Any, path: str) -> Entry | None:
            system.invalidate_cache()
            try:
                return _entry(url, system.info(path))
            except (FileNotFoundError, NotADirectoryError):
                return None

        return self._ask(url, "read", request)

    def children(self, url: str, prefix: str = "") -> Iterator[Entry]:
        def request(system: Any, path: str) -> list[Entry]:
            system.invalidate_cache()
            try:
                found = system.ls(path, detail=True)
            except (FileNotFoundError, NotADirectoryError):
                return []
            names = (info["name"].strip("/") for info in found)
            return [
                _entry(as_directory(url) + name.rpartition("/")[2], info)
                for name, info in zip(names, found, strict=True)
                if name != path.strip("/")  # The directory's own marker, or a file.
            ]

        return iter(self._ask(url, "listed", request))

    def files_below(self, url: str) -> Iterator[Entry]:
        for child in self.children(url):
            yield from self.files_below(child.path) if child.is_directory else [child]

    def file(self, entry: Entry) -> InputFile:
        # No other process can see this one's memory, so the driver copies it as it would a pipe.
        return super().file(entry._replace(size=UNKNOWN_SIZE) if self._kind == "memory" else entry)

    def open(self, file: InputFile) -> BinaryIO:
        if file.size != UNKNOWN_SIZE:
            return super().open(file)
        if self._kind == "memory":  # Its open files share one position.
            return io.BytesIO(self._ask(file.path, "read", lambda s, path: s.cat_file(path)))
        opened: BinaryIO = self._ask(file.path, "read", lambda s, path: s.open(path, "rb"))
        return opened

    def fetch(self, file: InputFile, start: int, end: int) -> bytes:
        def request(system: Any, path: str) -> bytes:
            try:
                data: bytes = system.cat_file(path, start=start, end=end)
                system.invalidate_cache()
                now = _entry(file.path, system.info(path))
            except FileNotFoundError:
                raise changed(file, "removed") from None
            if (now.size, now.version) != file.stamp[:2]:
                raise changed(file, "cut short" if now.size < file.size else "changed")
            if len(data) != end - start:
                raise ConnectionError("the answer is not the range that was asked for")
            return data

        return self._ask(file.path, "read", request)

    def write(self, url: str, source: BinaryIO) -> None:
        def request(system: Any, path: str) -> None:
            source.seek(0)
            _make_parent(system, path)
            with system.open(path, "wb", block_size=UPLOAD_PART_BYTES) as target:
                while data := source.read(MB):
                    pause()
                    target.write(data)

        self._ask(url, "written", request)

    def place(self, source: Entry, url: str) -> None:
        def request(system: Any, path: str) -> None:
            origin = system._strip_protocol(source.path)
            _make_parent(system, path)
            # The mv() that they inherit is a copy too, and takes names for globs.
            if system.async_impl or type(system).mv is fsspec.AbstractFileSystem.mv:
                system.cp_file(origin, path)
            elif system.exists(origin) or not system.exists(path):  # An earlier try may have.
                with suppress(FileNotFoundError):
                    system.rm_file(path)
                system.mv(origin, path)

        self._ask(url, "written", request)

    def delete(self, urls: Iterable[str]) -> None:
        def request(system: Any, path: str) -> None:
            with suppress(FileNotFoundError):
                system.rm_file(path)

        for url in urls:
            self._ask(url, "removed", request)

    def prune(self, url: str) -> None:
        def request(system: Any, path: str) -> None:
            system.invalidate_cache()
            # Some take whatever is inside along, and one without a / would be a bucket.
            with suppress(OSError):
                if "/" in path.strip("/") and not system.ls(path):
                    system.rmdir(path)

        with suppress(StoreError):
            self._ask(url, "removed", request)

    def _ask(self, url: str, verb: str, request: Callable[[Any, str], T]) -> T:
        def attempt() -> T:
            # fsspec keeps one for each set of options.
            system = fsspec.filesystem(self._protocol, **self._options)
            return request(system, system._strip_protocol(url))

        return self._persist(url, verb, attempt)

    def _is_passing(self, error: Exception) -> bool:
        if "Unable to load" in str(error):  # pyarrow's words for a missing libhdfs or libjvm.
            return False
        statuses = (getattr(error, name, None) for name in ("status", "status_code", "code"))
        if status := next((s for s in statuses if isinstance(s, int)), None):
            return is_passing_status(status)
        return type(error).__module__.startswith("aiohttp") or super()._is_passing(error)


def _entry(url: str, info: Mapping[str, Any]) -> Entry:
    size = UNKNOWN_SIZE if info.get("size") is None else int(info["size"])
    version = next((str(info[name]).strip('"') for name in _VERSIONS if info.get(name)), "")
    return Entry(url, info["type"] == "directory", size, version)


def _make_parent(system: Any, path: str) -> None:
    # In a bucket there is nothing to make, and this would make a bucket whose name was mistyped.
    if not system.async_impl or system.protocol == "dir":
        system.makedirs(os.path.dirname(path), exist_ok=True)
