from random import Random

import pytest

from tests.core.harness import Core, numbered, put_all


def text(random, alphabet, size):
    return bytes(random.choices(alphabet, k=size))


SHAPES = {
    "random": lambda random, n: random.randbytes(10),
    "digits": lambda random, n: b"%d" % random.randrange(10**9),
    "sorted": lambda random, n: b"%020d" % n,
    "reversed": lambda random, n: b"%020d" % (10**9 - n),
    "nearly sorted": lambda random, n: b"%020d" % (n + random.randrange(3)),
    "all equal": lambda random, n: b"k" * 50,
    "duplicates": lambda random, n: b"key %d" % random.randrange(7) * 5,
    "one hot key": lambda random, n: b"hot" * 9 if n % 10 else random.randbytes(3),
    "shared prefix": lambda random, n: b"p" * 300 + random.randbytes(2),
    "few prefixes": lambda random, n: text(random, b"ab", 1) * 100 + text(random, b"xy", 6),
    "staircase": lambda random, n: b"a" * random.randrange(400),
    "staircase with ends": lambda random, n: b"a" * random.randrange(400) + text(random, b"\0b", 1),
    "only zeros": lambda random, n: bytes(random.randrange(40)),
    "only ones": lambda random, n: b"\xff" * random.randrange(40),
    "one bit a byte": lambda random, n: text(random, b"\0\x80", 30),
    "one bit a key": lambda random, n: (1 << random.randrange(200)).to_bytes(25, "big"),
    "around one window": lambda random, n: n % 2 * b"\0" + bytes(8) + text(random, b"\0a", n % 9),
    "around two windows": lambda random, n: text(random, b"ab", 1) * 19 + bytes(n % 7),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_sort_is_stable_and_in_byte_order(tmp_path, shape):
    core, random = Core(tmp_path, ring_bytes=4 << 20), Random(shape)
    for count in (0, 1, 2, 9, 20, 21, 22, 300, 9000):
        pairs = numbered(SHAPES[shape](random, n) for n in range(count))
        with core.collector() as collector:
            put_all(collector, pairs)
            assert core.pairs(collector.sorted_in_memory()) == sorted(pairs), count


@pytest.mark.parametrize("shape", SHAPES)
def test_sorted_runs_merge_to_the_same(tmp_path, shape):
    core, random = Core(tmp_path, ring_bytes=16 << 10, block_bytes=200), Random(shape)
    pairs = numbered(SHAPES[shape](random, n) for n in range(1000))
    assert core.read(core.spill(pairs)) == sorted(pairs)


@pytest.mark.parametrize("size", range(8, 26))
def test_each_byte_of_a_key_counts(tmp_path, size):
    core = Core(tmp_path)
    keys = [b"m" * at + bytes([b]) + b"m" * (size - at - 1) for at in range(size) for b in b"\0ln"]
    keys = [*keys, b"m" * size, b"m" * (size - 1), b"m" * size + b"\0"] * 3
    Random(size).shuffle(keys)
    assert core.read(core.spill(numbered(keys))) == sorted(numbered(keys))
