"""Values at the edges of each Writable, and the layouts that a SequenceFile can have."""

import math

from fastmr.formats.sequence import SequenceFileOutput

_LONGS = [0, 1, -1, 127, 128, -112, -113, 255, 256, -257, 2**31, 2**56, 2**63 - 1, -(2**63)]
_INTS = [number for number in _LONGS if abs(number) < 2**31] + [2**31 - 1, -(2**31)]

VALUES = {
    "Text": ["", "a", "naïve 水 😀", "tab\tand\nline\0", "x" * 200, "y" * 300_000],
    "BytesWritable": [b"", b"\0", b"\xff\xff\xff\xff", bytes(range(256))],
    "NullWritable": [None, None],
    "BooleanWritable": [True, False],
    "ByteWritable": [0, 127, -128],
    "ShortWritable": [0, -1, 32767, -32768],
    "IntWritable": _INTS,
    "VIntWritable": _INTS,
    "LongWritable": _LONGS,
    "VLongWritable": _LONGS,
    "FloatWritable": [0.0, -0.0, 1.5, -(2.0**24), 2.0**-10, math.inf, math.nan],
    "DoubleWritable": [0.0, -0.0, 0.1, 1e7, 1.25e-4, -1.7976931348623157e308, -math.inf, math.nan],
    "MapWritable": [{}, {"a": 1}, {2: 0.5}, {b"\x01": None}, {"in": {"deep": {True: 1.5}}}],
    "SortedMapWritable": [{}, {"a": 1, "b": 2.5, "c": "text"}],
}

CODECS = ["deflate", "gzip", "bzip2", "snappy", "lz4", "zstd"]
LAYOUTS = [(None, None), *((codec, kind) for codec in CODECS for kind in ("record", "block"))]


def output(layout, **options):
    return SequenceFileOutput(compression=layout[0], compression_type=layout[1], **options)
