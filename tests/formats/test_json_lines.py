"""JSON Lines as people save them, at any split size."""

import gzip
import json
import math
import random

import pytest

import fastmr
from tests.support import MAX_LINE, MAX_SPLIT, collect, failure, output_of, records, write

DEPTH = "fastmr.input.json.maxdepth"
JSON = fastmr.JsonLinesInput()
VALUES = [{"a": 1, "b": ["é", None]}, [1, 2.5], "text", 7, None, {"c": {}}]
CLEAN = "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in VALUES)

pytestmark = pytest.mark.usefixtures("here")


def read(text, settings=None, format=JSON, name="in.jsonl"):
    return records(write(name, text), format, settings)


def refusal(text, **options):
    return failure(fastmr.Job(reducers=0, input_format=JSON), write("in.jsonl", text), **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN[:-1],
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", " \n\t\n\n"),
        CLEAN.replace("\n7", "\n\ufeff7"),
    ],
)
def test_files_as_people_save_them(text):
    assert read(text) == VALUES


def test_encodings_and_codecs():
    assert read(CLEAN.encode("utf-16"), format=fastmr.JsonLinesInput(encoding="utf-16")) == VALUES
    assert read(gzip.compress(CLEAN.encode()), name="in.JSONL.GZ") == VALUES
    assert "--encoding" in refusal(CLEAN.encode("latin-1"))


def test_any_cut_into_splits_gives_the_unsplit_read():
    text = "\ufeff[{}]\r\n\n" + CLEAN.replace("\n", "\r\n", 2)
    source = fastmr.Input(write("in.jsonl", text), JSON)
    whole = collect(source, mapper=fastmr.Mapper, reducers=0)
    assert [value for _, value in whole] == [[{}], *VALUES]
    for size in range(1, len(text) + 1, 2):
        assert (
            collect(source, mapper=fastmr.Mapper, reducers=0, settings={MAX_SPLIT: size}) == whole
        )


def test_unicode_line_separators_end_no_line():
    assert read('"a\u2028b\u2029c\x85d"\n2\n') == ["a\u2028b\u2029c\x85d", 2]


def test_values_are_those_of_pythons_json():
    choose = random.Random(8)
    lines = [
        *(
            str(sign * 2**bits + step)
            for bits in (53, 63, 64, 900)
            for sign in (1, -1)
            for step in (-1, 0, 1)
        ),
        *(f"{choose.random():.25f}e{choose.randint(-330, 310)}" for _ in range(200)),
        *['"\\ud800"', '"\\ud83d\\ude00"', '{"a":1,"a":2}', "-0", "-0.0", "1E400", "-Infinity"],
    ]
    assert repr(read("\n".join(lines))) == repr([json.loads(line) for line in lines])
    assert math.isnan(read('{"a": NaN}')[0]["a"])


@pytest.mark.parametrize("line", ['{"a": 1', "{'a': 1}", '{"a":1}{"b":2}', "1" * 5000])
def test_a_line_that_is_not_json(line):
    assert "in.jsonl, offset 3 is not JSON" in refusal(f"{{}}\n{line}\n{{}}\n")


@pytest.mark.parametrize("split", [10, 1000])
@pytest.mark.parametrize("document", [VALUES[0], [VALUES[0], VALUES[0]]])
def test_a_pretty_printed_file(document, split):
    text = json.dumps(document, indent=2)
    assert "pretty-printed" in refusal(text, settings={MAX_SPLIT: split})


def test_one_big_array():
    text = '[{"a": 1}, {"a": 2}]\n\n'
    assert "one big JSON array" in refusal(text)
    assert "one big JSON array" in refusal("\n" + text, settings={MAX_LINE: 5, MAX_SPLIT: 4})
    assert read(text, format=fastmr.JsonLinesInput(allow_array=True)) == [json.loads(text)]
    assert read(text * 2) == [json.loads(text)] * 2


def test_nesting():
    def nested(depth):
        return "0\n" + "[" * depth + "]" * depth

    def depth_of(value):
        depth = 1
        while value:
            value, depth = value[0], depth + 1
        yield depth, None

    def depths(text, settings=None):
        source = fastmr.Input(write("in.jsonl", text), JSON)
        return collect(source, mapper=depth_of, reducers=0, settings=settings)[1][0]

    assert depths(nested(500)) == 500
    assert depths(nested(3000), {DEPTH: 3000}) == 3000
    for text, settings in [
        (nested(501), {}),
        ("0\n" + '{"a":' * 10**6, {}),
        (nested(3), {DEPTH: 2}),
    ]:
        message = refusal(text, settings=settings)
        assert "in.jsonl, offset 2 nests" in message
        assert DEPTH in message
    brackets_in_text = ['\\"' + "[{" * 600, *[[]] * 600]
    assert read(json.dumps(brackets_in_text)) == [brackets_in_text]


def test_objects_and_arrays_pass_through_a_job():
    text = '{"a":1,"b":["é","\\ud800",null]}\n[1,123456789012345678901234567890]\n{}\n'
    job = fastmr.Job(reducers=0, input_format=JSON, output_format=fastmr.JsonLinesOutput())
    job.run(write("in.jsonl", text), "out", executor="inline")
    assert output_of("out").decode() == text
