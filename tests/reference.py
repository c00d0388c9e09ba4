"""MapReduce in plain Python and in memory: what the engine's results are compared with."""

import re
from datetime import date, datetime
from itertools import groupby

_MARK = b"\xef\xbb\xbf"


def rank(key):
    """Python's order within a type, the fixed order between types, and NaN after every number."""
    match key:
        case None:
            return (0,)
        case int() | float():
            return (1, key) if key == key else (2,)
        case str():
            return (3, key)
        case bytes():
            return (4, key)
        case datetime():
            return (6 if key.tzinfo is None else 7, key)
        case date():
            return (5, key)
        case tuple():
            return (8, [rank(field) for field in key])
    raise TypeError(key)


def hash_partition(key, reducers):
    """Hadoop's HashPartitioner on a Text, BytesWritable or LongWritable."""
    if isinstance(key, int):
        code = key ^ (key % 2**64 >> 32)
    else:
        code = 1
        for byte in key.encode() if isinstance(key, str) else key:
            code = (31 * code + (byte - 256 if byte > 127 else byte)) % 2**32
    return (code & 0x7FFFFFFF) % reducers


def run(records, mapper, reducer=None, reducers=1, partitioner=hash_partition):
    """The pairs of each part. There is no combiner, since one must not change them."""
    parts = [[] for _ in range(reducers)]
    for record in records:
        for key, value in mapper(record):
            parts[partitioner(key, reducers) if reducers > 1 else 0].append((key, value))
    return [list(_reduce(part, reducer)) for part in parts]


def _reduce(pairs, reducer):
    def by_key(pair):
        return rank(pair[0])

    for _, group in groupby(sorted(pairs, key=by_key), by_key):
        keys, values = zip(*group, strict=True)
        yield from reducer(keys[0], iter(values)) if reducer else ((keys[0], v) for v in values)


def lines(data, delimiter=None):
    """The (offset, record) pairs of a text file, by Hadoop's rules."""
    ends = re.finditer(re.escape(delimiter) if delimiter else rb"\r\n|\r|\n", data)
    found, start = [], 0
    for end in ends:
        found.append((start, data[start : end.start()]))
        start = end.end()
    if start < len(data) and data != _MARK:
        found.append((start, data[start:]))
    return [(offset, text if offset else text.removeprefix(_MARK)) for offset, text in found]
