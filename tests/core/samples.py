"""Boundary values, seeded random ones, and the contract's order in plain Python."""

import math
import struct
from datetime import UTC, date, datetime, timedelta, timezone

EAST = timezone(timedelta(hours=23, minutes=59))
WEST = timezone(-timedelta(hours=23, minutes=59))
NOON = datetime(2024, 2, 29, 12, tzinfo=UTC)

INTS = [
    sign * (2**bits + step)
    for bits in (0, 7, 8, 15, 16, 24, 31, 32, 40, 48, 53, 56, 63, 64, 65, 72, 1024, 2048)
    for step in (-1, 0, 1)
    for sign in (1, -1)
]
FLOATS = [
    sign * number
    for number in (
        *(0.0, 5e-324, 2.2250738585072014e-308, 0.1, 0.5, 1 - 2**-53, 1.0, 1 + 2**-52, 255.5),
        *(256.0, 2.0**52 - 0.5, 2.0**53, 2.0**63, 2.0**64, 1.7976931348623157e308, math.inf),
    )
    for sign in (1, -1)
]
STRS = [
    *("", "\0", "\0\0", "\x01", "\x01\x01", "\x02", "a", "a\0", "a\0b", "a\x01", "a\tb", "a\nb"),
    *("\x7f", "\x80", "é", "\xff", "\ud7ff", "\ud800", "\udfff", "\ud83d\ude00", "\ue000"),
    *("\uffff", "\U0001f600", "\U0010ffff", "x" * 24, "x" * 25, "x" * 30 + "\0", "x" * 30 + "\x01"),
    *("x" * 127, "x" * 128, "x" * 300),
]
BYTES = [b"", b"\0", b"\0\0", b"\x01", b"\x01\0", b"\x02", b"a", b"\xfe", b"\xff", b"\xff" * 40]
MOMENTS = [
    *(date.min, date(1970, 1, 1), date.max, datetime.min, datetime.max),
    *(datetime(2024, 2, 29, 12), datetime(2024, 2, 29, 12, fold=1), datetime(1, 1, 1, 0, 0, 0, 1)),
    *(NOON, NOON.astimezone(EAST), NOON.astimezone(timezone(timedelta(hours=1), "CET"))),
    NOON.replace(tzinfo=timezone(timedelta(microseconds=-1))),
    *(end.replace(tzinfo=z) for end in (datetime.min, datetime.max) for z in (UTC, EAST, WEST)),
]
LEAVES = [None, False, True, math.nan, -math.nan, *INTS, *FLOATS, *STRS, *BYTES, *MOMENTS]
TUPLES = [
    *((), ((),), ((), ()), (((),),), (None,), (None, None), (1,), (1.0, True), (True, 1), (1, 0)),
    *(("a",), ("a", ""), ("a\0",), ("a", "b"), (("a",), "b"), ((), 1.0, (2, (False, "x")), -0.0)),
    (*range(200), True),
]
KEYS = LEAVES + TUPLES


def random_float(random):
    return struct.unpack("<d", random.randbytes(8))[0]


def random_key(random, depth=0):
    match random.randrange(9 if depth < 3 else 7):
        case 0:
            return random.choice(LEAVES)
        case 1:
            return random.choice((1, -1)) * random.getrandbits(random.randrange(80))
        case 2:
            return random.choice((random_float(random), random.randint(-1200, 1200) / 4))
        case 3:
            return "".join(random.choices("\0\x01abé\ud800\U0001f600", k=random.randrange(8)))
        case 4:
            return bytes(random.choices(b"\0\x01\x02\xff", k=random.randrange(20)))
        case 5:
            moment = NOON + timedelta(hours=random.randint(-40, 40))
            forms = (moment, moment.date(), moment.replace(tzinfo=None), moment.astimezone(WEST))
            return random.choice(forms)
        case 6:
            return random.choice((int, float, bool))(random.randrange(3))
    return tuple(random_key(random, depth + 1) for _ in range(random.randrange(4)))


def random_value(random, depth=0):
    kind = random.randrange(7 if depth < 3 else 3)
    if kind < 3:
        return random_key(random, 3)
    items = [random_value(random, depth + 1) for _ in range(random.randrange(4))]
    return (items, tuple(items), dict(enumerate(items)), [*items, 2j])[kind - 3]


def rank(key):
    """A stand-in that Python can compare with that of any other key."""
    if key is None:
        return (0,)
    if isinstance(key, int | float):
        return (1, key) if key == key else (2,)
    if isinstance(key, tuple):
        return (8, tuple(map(rank, key)))
    if isinstance(key, datetime):
        return (6 if key.utcoffset() is None else 7, key)
    return ({str: 3, bytes: 4, date: 5}[type(key)], key)


def in_order(pairs, reverse=False):
    return sorted(pairs, key=lambda pair: rank(pair[0]), reverse=reverse)


def grouped(pairs, reverse=False):
    groups = {}
    for key, value in in_order(pairs, reverse):
        groups.setdefault(rank(key), (key, []))[1].append(value)
    return list(groups.values())


def exactly(items):
    """A form in which 1 is not 1.0, the zeros and time zones differ, and NaN equals NaN."""
    return [repr(item) for item in items]
