"""The sync marker of a SequenceFile or an Avro file that is being written.

Hadoop and Avro draw it at random, so that no record is likely to hold it. Ours is a hash of the
file, put in at the end. A retry then gives the same bytes, and a file that holds another of our
files in a record still has a marker of its own.
"""

import hashlib
from array import array

MARKER_BYTES = 16
BLANK_MARKER = bytes(MARKER_BYTES)


class Markers:
    def __init__(self) -> None:
        self._hash = hashlib.sha1(usedforsecurity=False)
        self._offsets = array("q")

    def digest(self, data: bytes | memoryview) -> None:
        """Take in the file's next bytes, in which the markers are blank."""
        self._hash.update(data)

    def leave_blank(self, offset: int) -> None:
        self._offsets.append(offset)

    def fill_in(self, path: str) -> None:
        marker = self._hash.digest()[:MARKER_BYTES]
        with open(path, "r+b", buffering=0) as file:
            for offset in self._offsets:
                file.seek(offset)
                file.write(marker)
