"""Drive a library's decompressor through one member, stream or frame, and find the next."""

from collections.abc import Callable, Iterator
from typing import Protocol

from fastmr.formats.codecs.stored import CHUNK_BYTES, READ_BYTES, Stored

_FIRST_FEED = 2048


class Decompressor(Protocol):
    """The shape of `bz2.BZ2Decompressor`, which the other libraries have copied."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def decode_member(
    stored: Stored, decompressor: Decompressor, failure: type[Exception]
) -> Iterator[bytes]:
    """Leaves `stored` just after the member. `failure` is what the library raises."""
    # A library copies what follows the member. Feeds start small, or a file with a member for
    # each record would cost a whole read's copy for each.
    feed = _FIRST_FEED
    start = stored.offset
    while not decompressor.eof:
        data = b""
        if decompressor.needs_input:
            data = stored.take_some(feed)
            feed = min(feed * 4, READ_BYTES)
        try:
            chunk = decompressor.decompress(data, CHUNK_BYTES)
        except failure as error:
            cause = f"{error} (found before offset {stored.offset:,})"
            raise stored.damaged(cause, start) from None
        if chunk:
            yield chunk
    stored.give_back(len(decompressor.unused_data or b""))


def another_member(stored: Stored, begins: Callable[[bytes], bool]) -> bool:
    """After a member: zeros are padding, as tapes and block devices add. Other bytes are not."""
    stored.skip_zeros()
    if stored.at_end():
        return False
    if not begins(stored.peek(16)):
        raise stored.damaged("other bytes follow the end of the compressed data", stored.offset)
    return True


class Compressor(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...
    def flush(self) -> bytes: ...


class LibraryEncoder:
    def __init__(self, compressor: Compressor) -> None:
        self.compress = compressor.compress
        self.finish = compressor.flush
