"""The checked cursor through which every decoder reads, and the errors that it can place."""

from typing import Protocol

from fastmr.core.errors import DamagedFile
from fastmr.settings.inputs import MAX_BLOCK

CHUNK_BYTES = 1 << 20  # The most that a decoder gives at once.
READ_BYTES = 256 << 10


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Stored:
    """Compressed bytes, read forwards. `offset` is that of the next byte in the file `name`."""

    __slots__ = ("_at", "_held", "_raw", "kind", "max_block", "name", "offset")

    def __init__(
        self, raw: Readable | bytes, name: str, kind: str, max_block: int, offset: int = 0
    ) -> None:
        self.name = name
        self.kind = kind
        self.max_block = max_block
        self.offset = offset
        self._raw, self._held = (None, raw) if isinstance(raw, bytes) else (raw, b"")
        self._at = 0

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, or fewer at the end."""
        if self._at + size > len(self._held):
            self._fill(size)
        return self._held[self._at : self._at + size]

    def take(self, size: int) -> bytes:
        data = self.peek(size)
        if len(data) < size:
            raise self.cut_short()
        self._at += size
        self.offset += size
        return data

    def big_endian(self, size: int) -> int:
        return int.from_bytes(self.take(size), "big")

    def little_endian(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def take_some(self, most: int) -> bytes:
        """At least one byte."""
        if self.at_end():
            raise self.cut_short()
        return self.take(min(most, len(self._held) - self._at))

    def give_back(self, size: int) -> None:
        """Step back over the last `size` bytes of what was taken last."""
        self._at -= size
        self.offset -= size

    def skip(self, size: int) -> None:
        while size:
            size -= len(self.take_some(size))

    def skip_zeros(self) -> int:
        start = self.offset
        while self.peek(1) == b"\0":
            self.give_back(len(self.take_some(4096).lstrip(b"\0")))
        return self.offset - start

    def at_end(self) -> bool:
        return self._at == len(self._held) and not self.peek(1)

    def check_declared(self, what: str, size: int, offset: int) -> None:
        if size > self.max_block:
            raise self.too_large(f"declares {what} of {size:,} bytes", offset)

    def too_large(self, claim: str, offset: int) -> DamagedFile:
        return DamagedFile(
            f"{self.name}: the {self.kind} data at offset {offset:,} {claim}, and the limit is "
            f"{self.max_block:,}. If the file is not damaged, raise {MAX_BLOCK.name}"
        )

    def damaged(self, cause: object, offset: int) -> DamagedFile:
        return DamagedFile(
            f"{self.name}: the {self.kind} data at offset {offset:,} is damaged: {cause}"
        )

    def cut_short(self) -> DamagedFile:
        end = self.offset + len(self._held) - self._at
        return DamagedFile(
            f"{self.name}: the {self.kind} data is cut short or damaged: it ends too soon, "
            f"at offset {end:,}"
        )

    def _fill(self, size: int) -> None:
        if self._raw is None:
            return
        rest = self._held[self._at :]
        parts, held = [rest] if rest else [], len(rest)
        # Memory grows with the bytes that are there, and not with what a length field claims.
        while held < size:
            part = self._raw.read(READ_BYTES)
            if not part:
                self._raw = None
                break
            parts.append(part)
            held += len(part)
        self._held, self._at = b"".join(parts), 0
