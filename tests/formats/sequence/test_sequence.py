import enum
import random
import re
import tracemalloc
import zlib
from itertools import product
from pathlib import Path

import numpy
import pytest

import fastmr
from fastmr.core.errors import BadRecord, DamagedFile, UnusableRecord
from fastmr.formats.sequence import MapFileOutput, SequenceFileInput, SequenceFileOutput
from fastmr.formats.sequence.writables import vint_bytes
from tests.formats.binary import (
    MAX_BLOCK,
    SIZED,
    open_writer,
    opened,
    read,
    read_stopping,
    some_cuts,
    written,
)
from tests.formats.sequence.samples import LAYOUTS, VALUES, output
from tests.support import MAX_SPLIT, collect, failure, write

pytestmark = pytest.mark.usefixtures("here")

INPUT = SequenceFileInput()
PLAIN, RECORDS, BLOCKS = (None, None), ("deflate", "record"), ("deflate", "block")
SYNC = b"\xff" * 4


def blocks_of(size):
    return {"io.seqfile.compress.blocksize": size}


def noisy(count, size):
    draw = random.Random(count)
    return [(number, draw.randbytes(draw.randrange(size)) + SYNC) for number in range(count)]


def header_of(layout, **classes):
    return Path(written(output(layout, **classes), [], f"empty-{layout}")).read_bytes()


def syncs_in(path):
    data = Path(path).read_bytes()
    with opened(INPUT, path, 0, 1) as source:
        end = source.position
    return [found.start() for found in re.finditer(re.escape(SYNC + data[end - 16 : end]), data)]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_every_writable_comes_back(layout):
    for kind, values in VALUES.items():
        pairs = [(value, value) for value in values]
        path = written(output(layout, key_class=kind, value_class=kind), pairs, kind)
        assert repr(read(INPUT, path)) == repr(pairs)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("a", "Text"),
        (b"a", "BytesWritable"),
        (bytearray(b"a"), "BytesWritable"),
        (1, "LongWritable"),
        (numpy.int8(1), "LongWritable"),
        (enum.IntEnum("Level", "LOW").LOW, "LongWritable"),
        (1.0, "DoubleWritable"),
        (True, "BooleanWritable"),
        (None, "NullWritable"),
        ({"a": 1}, "MapWritable"),
    ],
)
def test_classes_are_inferred(value, kind):
    path = written(SequenceFileOutput(), [(value, value)] * 2)
    assert Path(path).read_bytes().count(f"org.apache.hadoop.io.{kind}".encode()) == 2
    assert read(INPUT, path) == [(value, value)] * 2


def test_an_unknown_writable_is_its_bytes():
    pairs = [(b"\x00\x01", b""), (b"", b"\xff" * 30)]
    format = SequenceFileOutput(key_class="com.example.Key", value_class="com.example.Value")
    assert read(INPUT, written(format, pairs)) == pairs


@pytest.mark.parametrize(
    ("kind", "values", "words"),
    [
        (None, [1, 2.5], "give value_class="),
        (None, [2.5, 1], "give value_class="),
        (None, ["a", b"a"], "cannot be written as Text"),
        (None, [None, 1], "cannot be written as NullWritable"),
        (None, [2**63], "out of the range"),
        (None, ["\udc80"], "lone surrogate"),
        (None, [(1, 2)], "no Writable for"),
        (None, [{"a": [1]}], "no Writable for"),
        ("IntWritable", [2**31], "out of the range"),
        ("VIntWritable", [-(2**31) - 1], "out of the range"),
        ("ByteWritable", [128], "out of the range"),
        ("LongWritable", [1.0], "cannot be written"),
        ("LongWritable", [True], "cannot be written"),
        ("DoubleWritable", [1, 2**53 + 1], "exactly"),
        ("DoubleWritable", [10**400], "exactly"),
        ("FloatWritable", [0.1, 1e39], "out of the range"),
        ("Text", ["a", b"a", 1], "cannot be written as Text"),
        ("com.example.Value", ["a"], "serialised bytes"),
    ],
)
def test_a_record_that_does_not_fit_is_refused_and_leaves_no_trace(kind, values, words):
    writer = open_writer(SequenceFileOutput(value_class=kind), "part")
    for value in values[:-1]:
        writer.sink.put("fits", value)
    with pytest.raises(UnusableRecord, match=words):
        writer.sink.put("misfit", values[-1])
    writer.finish()
    assert [key for key, _ in read(INPUT, "part")] == ["fits"] * (len(values) - 1)


@pytest.mark.parametrize(
    "options",
    [
        {"key_class": "Integer"},
        {"compression": "xz"},
        {"compression": "lzo"},
        {"compression": "zip"},
        {"compression_type": "page"},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=str(*options.values())):
        SequenceFileOutput(**options)


@pytest.mark.parametrize(
    ("options", "settings", "flags"),
    [
        ({}, {"type": "BLOCK"}, b"\0\0"),
        ({}, {"": True}, b"\1\0*org.apache.hadoop.io.compress.DefaultCodec"),
        ({}, {"": True, "type": "NONE"}, b"\0\0"),
        ({}, {"": True, "type": "BLOCK", "codec": "gzip"}, b"\1\1'org.apache.hadoop.io.compress.G"),
        ({"compression": "none"}, {"": True}, b"\0\0"),
        ({"compression": "lz4"}, {}, b"\1\1"),
        ({"compression": "lz4"}, {"type": "RECORD"}, b"\1\0"),
    ],
)
def test_hadoops_settings(options, settings, flags):
    prefix = "mapreduce.output.fileoutputformat.compress"
    settings = {f"{prefix}.{name}".rstrip("."): value for name, value in settings.items()}
    path = written(SequenceFileOutput(**options), [(None, "a")], settings=settings)
    assert b"io.Text" + flags in Path(path).read_bytes()


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_the_same_records_give_the_same_bytes(layout):
    first, second = (written(output(layout), noisy(20, 50), name) for name in "ab")
    assert Path(first).read_bytes() == Path(second).read_bytes()


def test_a_file_may_hold_one_of_our_own_in_a_record():
    pairs = noisy(300, 1000)
    pairs.append((0, Path(written(output(PLAIN), pairs, "inner")).read_bytes()))
    path = written(output(PLAIN), pairs)
    assert read(INPUT, path, range(1000, 300_000, 7000)) == pairs


@pytest.mark.slow
@pytest.mark.parametrize("layout", [PLAIN, ("lz4", "record"), ("snappy", "block")], ids=str)
def test_any_cut_gives_the_unsplit_read(layout):
    pairs = noisy(900, 1000)
    path = written(output(layout), pairs, settings=blocks_of(60_000))
    whole = read(INPUT, path, placed=True)
    assert [pair for _, pair in whole] == pairs
    assert len(syncs_in(path)) >= 4
    for cuts in some_cuts(path, near=syncs_in(path)):
        assert read(INPUT, path, cuts, placed=True) == whole
        assert read(INPUT, path, cuts, SIZED, placed=True) == whole
    records, stops = read_stopping(INPUT, path, after=3)
    assert records == pairs
    assert stops >= 100


@pytest.mark.parametrize("layout", [PLAIN, RECORDS, BLOCKS], ids=str)
def test_a_file_of_one_sync_point_is_shared_too(layout):
    pairs = [(None, number // 300) for number in range(900)]  # A block has more of them than bytes.
    path = written(output(layout), pairs)
    records, stops = read_stopping(INPUT, path, after=20)
    assert (records, stops >= 5) == (pairs, True)


def test_the_splits_bytes_add_up_to_the_file():
    path = written(output(PLAIN), noisy(700, 1000))
    job = fastmr.Job(mapper=lambda pair: None, reducers=0, input_format=INPUT)
    result = job.run(path, "out", settings={MAX_SPLIT: 110_000}, executor="inline")
    assert result.counters["BYTES_READ"] == Path(path).stat().st_size
    assert result.counters["MAP_INPUT_RECORDS"] == 700


@pytest.mark.slow
@pytest.mark.parametrize("layout", [PLAIN, RECORDS, BLOCKS], ids=str)
def test_a_cut_file_is_damaged_at_any_split_size(layout):
    """But for one that is cut between records, since a SequenceFile has no trailer."""
    path = written(output(layout), noisy(6, 9), settings=blocks_of(30))
    whole, data = read(INPUT, path, placed=True), Path(path).read_bytes()
    between = {position for position, _ in whole}
    for size in set(range(len(data))) - between:
        write("cut", data[:size])
        for step, settings in [(17, SIZED), (17, None), (1000, None)]:
            with pytest.raises(DamagedFile, match=r"cut: .*cut short"):
                read(INPUT, "cut", range(step, size, step), settings)


@pytest.mark.parametrize("layout", [PLAIN, BLOCKS], ids=str)
def test_a_damaged_sync_point_is_noticed_wherever_the_splits_end(layout):
    path = written(output(layout), noisy(500, 1000), settings=blocks_of(100_000))
    sync, data = syncs_in(path)[1], Path(path).read_bytes()
    for place in (sync, sync + 3, sync + 4, sync + 19):
        write("flipped", data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        for damaged in ("flipped", write("cut", data[: max(place, sync + 1)])):
            for cut, settings in product((sync - 1, sync, sync + 1), (SIZED, None)):
                with pytest.raises(DamagedFile, match=damaged):
                    read(INPUT, damaged, [cut], settings)


def block(count, *sections):
    stored = [zlib.compress(section) for section in sections]
    return vint_bytes(count) + b"".join(vint_bytes(len(section)) + section for section in stored)


def sizes(*numbers):
    return b"".join(number.to_bytes(4, "big", signed=True) for number in numbers)


BOMB = zlib.compress(bytes(20 << 20))


@pytest.mark.parametrize(
    ("layout", "body", "words"),
    [
        (PLAIN, sizes(2**31 - 1, 0), "cut short"),
        (PLAIN, sizes(-2, 0), "a record of -2 bytes"),
        (PLAIN, sizes(4, 5) + b"abcd", "has a key of 5"),
        (PLAIN, sizes(2 << 20, 0) + bytes(2 << 20), MAX_BLOCK),
        (PLAIN, sizes(3, 0) + b"\x05ab", "is not a .*Text"),
        (PLAIN, sizes(3, 0) + b"\x01ab", "is not a .*Text"),
        (PLAIN, sizes(3, 1) + b"k\x01a", "is not a .*NullWritable"),
        (RECORDS, sizes(len(BOMB), 0) + BOMB, MAX_BLOCK),
        (RECORDS, sizes(4, 0) + b"junk", "deflate"),
        (BLOCKS, vint_bytes(1) + vint_bytes(2**62), "cut short"),
        (BLOCKS, vint_bytes(1) + vint_bytes(-1), "the length -1"),
        (BLOCKS, vint_bytes(1) + vint_bytes(len(BOMB)) + BOMB, MAX_BLOCK),
        (BLOCKS, block(2**62, b"\0", b"", b"\1", b"\0"), "records that it claims"),
        (BLOCKS, block(1, b"\0\0", b"", b"\1\1", b"\0\0"), "records that it claims"),
        (BLOCKS, block(-1, b"", b"", b"", b""), "records that it claims"),
        (BLOCKS, block(1, b"\0", b"", b"\x09", b"\0"), "records that it claims"),
    ],
    ids=lambda part: "" if isinstance(part, bytes) else str(part),
)
def test_lengths_that_lie_are_refused_in_little_memory(layout, body, words):
    header = header_of(layout, value_class="Text")
    write("lying", header + (SYNC + header[-16:] if layout is BLOCKS else b"") + body)
    tracemalloc.start()
    try:
        with pytest.raises(DamagedFile, match=f"lying.*{words}"):
            read(INPUT, "lying", settings={MAX_BLOCK: 1 << 20})
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: b"one\ttwo\n", "is no SequenceFile"),
        (lambda data: b"SEQUENCE\n", "is no SequenceFile"),
        (lambda data: zlib.compress(data, wbits=31), "compressed as a whole, with gzip"),
        (lambda data: data.replace(b"DefaultCodec", b"PrivateCodec"), "PrivateCodec"),
    ],
)
def test_other_files_are_refused_by_name(change, words):
    write("in.txt", change(header_of(RECORDS)))
    assert re.search(f"in.txt .*{words}", failure(fastmr.Job(input_format=INPUT)))


def test_text_that_does_not_decode():
    path = written(SequenceFileOutput(key_class="Text"), [(b"\xff", 1), (b"b", 2)])
    with pytest.raises(BadRecord, match=r"part, offset \d+: .*encoding=None"):
        read(INPUT, path)
    assert read(SequenceFileInput(encoding=None), path)[0] == (b"\xff", 1)
    assert read(SequenceFileInput(errors="replace"), path)[0] == ("\ufffd", 1)
    assert read(SequenceFileInput(encoding=None, as_text=True), path)[0] == (b"\xff", b"1")
    with opened(INPUT, path) as source:
        source.on_bad_record = lambda *_: None
        assert list(source) == [("b", 2)]


def test_a_maps_depth_is_bounded():
    nested = b"\0\0\0\0\1\x89\x87" * 50_000
    path = written(
        SequenceFileOutput(value_class="org.apache.hadoop.io.MopWritable"), [(1, nested)]
    )
    write(path, Path(path).read_bytes().replace(b"MopW", b"MapW"))
    assert read(INPUT, path) == [(1, nested)]


def test_map_files_are_read_without_their_indexes():
    write("in.txt", "b a c a\n")
    job = fastmr.Job(mapper=fastmr.Words(), reducer=fastmr.Sum(), output_format=MapFileOutput())
    job.run("in.txt", "out", executor="inline")
    assert collect(fastmr.Input("out/part-*", INPUT)) == [("a", 2), ("b", 1), ("c", 1)]


def test_a_map_files_keys_have_to_ascend():
    with pytest.raises(UnusableRecord, match="1 comes after 2"):
        written(MapFileOutput(), [(2, "a"), (2, "b"), (1, "c")])
