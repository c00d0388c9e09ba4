"""gzip (RFC 1952): any number of members."""

from collections.abc import Iterator

from isal import igzip_lib
from zlib_ng import zlib_ng

from fastmr.formats.codecs.members import LibraryEncoder, another_member, decode_member
from fastmr.formats.codecs.stored import Stored


def begins(head: bytes) -> bool:
    return head.startswith(b"\x1f\x8b")


def decode(stored: Stored) -> Iterator[bytes]:
    while True:
        decompressor = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        yield from decode_member(stored, decompressor, igzip_lib.IsalError)
        if not another_member(stored, begins):
            return


def encoder() -> LibraryEncoder:
    return LibraryEncoder(zlib_ng.compressobj(wbits=31))
