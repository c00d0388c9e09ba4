"""Files in the spill container for seeds, and checksums that fit whatever was done to them."""

import struct
import tempfile
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

from fastmr.core.spill import checksum

_ENTRY, _FOOTER = 56, 8

KEYS = [None, True, -3, 2**70, -(2**64), 1.0, -2.5, "é\0", "long key" * 3, b"\1", date(2020, 2, 29)]
KEYS += [datetime(2020, 1, 1, tzinfo=UTC), datetime(1, 1, 1, fold=1), ("a", (1.0, b"b"), None)]
VALUES = [*KEYS, [1, [2]], {"a": {2: ()}}, datetime(5, 6, 7, tzinfo=timezone(timedelta(hours=2)))]


def written(write):
    """The bytes of the file whose path `write` is given."""
    with tempfile.TemporaryDirectory() as directory:
        write(f"{directory}/file")
        return Path(directory, "file").read_bytes()


def repaired(data):
    """Otherwise hardly any change would get past a checksum to the parsers behind it."""
    if len(data) < 8 + _FOOTER:
        return data
    file = bytearray(data)
    struct.pack_into("<I", file, len(file) - 4, checksum(data[:8] + data[-8:-4]))
    index = len(file) - _FOOTER - _ENTRY * struct.unpack_from("<I", file, len(file) - _FOOTER)[0]
    for entry in range(index, len(file) - _FOOTER, _ENTRY) if index >= 8 else ():
        struct.pack_into("<I", file, entry + 52, checksum(data[entry : entry + 52]))
    block = 8
    while block + 12 <= index:
        end = block + 12 + struct.unpack_from("<I", file, block + 4)[0]
        struct.pack_into("<I", file, block, checksum(data[block + 4 : end]))
        block = end
    return bytes(file)
