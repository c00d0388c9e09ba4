"""Which bytes of a text file belong to a split.

Hadoop's rule: a record belongs to the split that holds the first byte of the delimiter before it
(of a CR LF, the last), and the file's first record to the first split.
"""

import os
import re

from fastmr.formats.base import Split

_FIRST_READ = 1 << 10
_LARGEST_READ = 1 << 20
_LINE_END = re.compile(rb"\r\n?|\n")


def owned_range(descriptor: int, split: Split, delimiter: bytes, longest: int) -> tuple[int, int]:
    """The start of the split's first record and the end of its last. No delimiter means lines.

    The search for the end gives up past `longest` bytes, which the reader then refuses.
    """
    end, size = split.start + split.length, split.file.size
    first = _next_record(descriptor, split.start, end, delimiter) if split.start else 0
    if first is None:
        return end, end
    limit = min(size, end + longest + 1)
    last = _next_record(descriptor, end, limit, delimiter)
    return min(first, size), min(size, limit + len(delimiter) if last is None else last)


def _next_record(descriptor: int, start: int, stop: int, delimiter: bytes) -> int | None:
    """The end of the first delimiter that begins from `start` and before `stop`."""
    pattern = re.compile(re.escape(delimiter)) if delimiter else _LINE_END
    overhang = max(1, len(delimiter) - 1)
    at = _outside_any_delimiter(descriptor, start, delimiter) if start < stop else stop
    step = _FIRST_READ
    while at < stop:
        step = min(2 * step, _LARGEST_READ, stop - at)
        searched = step
        for found in pattern.finditer(os.pread(descriptor, step + overhang, at)):
            if found.start() >= step:
                break
            if at + found.start() >= start:
                return at + found.end()
            searched = max(step, found.end())
        at += searched
    return None


def _outside_any_delimiter(descriptor: int, at: int, delimiter: bytes) -> int:
    """Where a search agrees with one from the file's start. A delimiter such as two LFs overlaps
    itself, so back up until no match straddles the place."""
    reach = len(delimiter) - 1
    while reach > 0 and at > 0:
        base = max(0, at - reach - _FIRST_READ)
        block = os.pread(descriptor, at + reach - base, base)
        while at > 0 and (at - reach >= base or base == 0):
            found = block.find(delimiter, max(0, at - reach - base), at + reach - base)
            if found < 0:
                return at
            at = base + found
    return at
