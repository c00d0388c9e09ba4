"""Hadoop's Writables as Python values. docs/binary-formats.md has the table.

A MapWritable is a byte that counts the classes that it adds to MAP_IDS, each as its id and its
name, then a 4-byte count of entries, and each key and value after the id of its class.
"""
cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_Decode, PyUnicode_DecodeUTF8
from libc.math cimport isinf, isnan
from libc.stdint cimport int16_t, int32_t, uint32_t
from libc.string cimport memcpy

from fastmr.core.buffer cimport append, append_byte, release

from fastmr.core.errors import UnusableRecord, shown, type_name
from fastmr.formats.shapes import plain

PACKAGE = "org.apache.hadoop.io."

cdef enum:
    OTHER, NOTHING, BOOLEAN, BYTE, SHORT, INT, LONG, VINT, VLONG, FLOAT, DOUBLE, TEXT, BYTES, MAP

cdef enum:
    MAX_DEPTH = 100
    DOUBLE_ID = 1  # Hadoop has none for it, so a map that holds one declares it.

cdef dict KINDS = {PACKAGE + name: kind for name, kind in {
    "NullWritable": NOTHING, "BooleanWritable": BOOLEAN, "ByteWritable": BYTE,
    "ShortWritable": SHORT, "IntWritable": INT, "LongWritable": LONG, "VIntWritable": VINT,
    "VLongWritable": VLONG, "FloatWritable": FLOAT, "DoubleWritable": DOUBLE, "Text": TEXT,
    "BytesWritable": BYTES, "SortedMapWritable": MAP, "MapWritable": MAP,
}.items()}
cdef dict NAMES = {kind: name for name, kind in KINDS.items()}
cdef dict INFERRED = {
    type(None): NOTHING, bool: BOOLEAN, int: LONG, float: DOUBLE, str: TEXT, bytes: BYTES,
    dict: MAP,
}
cdef dict MAP_IDS = {
    -126: BOOLEAN, -125: BYTES, -124: FLOAT, -123: INT, -122: LONG, -119: NOTHING, -117: MAP,
    -121: MAP, -116: TEXT, -114: VINT, -113: VLONG,
}
cdef dict IDS = {kind: number for number, kind in MAP_IDS.items()} | {DOUBLE: DOUBLE_ID}
cdef bytes DOUBLE_CLASS = NAMES[DOUBLE].encode()


class Malformed(Exception):
    """The bytes are not those of the Writable."""


class _Opaque(Exception):
    """A map holds a class whose length cannot be told, or a key that a dict cannot have."""


def full_name(name):
    """A class of Hadoop's own may be given without its package."""
    if not isinstance(name, str):
        raise TypeError(f"a Writable is named by a str, not {shown(name)}")
    if "." not in name and PACKAGE + name not in KINDS:
        known = ", ".join(known.removeprefix(PACKAGE) for known in KINDS)
        raise ValueError(f"{name!r} is not one of {known}. Give another class with its package")
    return name if "." in name else PACKAGE + name


def inferred_name(value):
    return NAMES[kind_of(plain(value), value)]


cdef int kind_of(object value, object emitted) except -1:
    kind = INFERRED.get(type(value))
    if kind is None:
        raise UnusableRecord(
            f"Hadoop has no Writable for {shown(emitted)}, a {type_name(emitted)}. Emit text, "
            "bytes, a number, None or a dict of them, or use ParquetOutput or PairsOutput")
    return kind


def vint_bytes(int64_t number):
    cdef Buffer out = Buffer(NULL, 0, 0)
    try:
        append_vint(&out, number)
        return out.data[:out.size]
    finally:
        release(&out)


def take_vint(frames):
    cdef bytes data = frames.take(1)
    data += frames.take(vint_size(<int8_t>(<const uint8_t*>data)[0]) - 1)
    cdef Cursor cursor = Cursor(data, <const uint8_t*>data + len(data))
    cdef int64_t number = 0
    get_vint(&cursor, &number)
    return number


cdef inline const uint8_t* step(Cursor* cursor, int64_t size) except NULL:
    if not 0 <= size <= cursor.end - cursor.at:
        raise Malformed
    cursor.at += size
    return cursor.at - size


cdef inline int width_of(int kind) noexcept:
    return 1 if kind == BYTE else 2 if kind == SHORT else 4 if kind in (INT, VINT) else 8


cdef int put_whole(int kind, object value, Buffer* out) except -1:
    cdef int overflow, unused = 64 - 8 * width_of(kind)
    cdef int64_t whole = PyLong_AsLongLongAndOverflow(value, &overflow)
    if overflow or <int64_t>(<uint64_t>whole << unused) >> unused != whole:
        raise UnusableRecord(f"{shown(value)} is out of the range of {short_name(kind)}")
    if kind in (VINT, VLONG):
        return append_vint(out, whole)
    return append_big(out, whole, width_of(kind))


cdef int put_real(int kind, object value, Buffer* out) except -1:
    cdef double real = value if type(value) is float or value.bit_length() < 1024 else 0
    cdef float single = <float>real
    cdef uint64_t bits = 0x7ff8000000000000  # Java writes every NaN alike.
    cdef uint32_t single_bits = 0x7fc00000
    if type(value) is int and value != <object>(<double>single if kind == FLOAT else real):
        raise UnusableRecord(f"{short_name(kind)} cannot hold {shown(value)} exactly")
    if kind == FLOAT and isinf(single) and not isinf(real):
        raise UnusableRecord(f"{shown(value)} is out of the range of {short_name(kind)}")
    if not isnan(real):
        memcpy(&bits, &real, 8)
        memcpy(&single_bits, &single, 4)
    return append_big(out, single_bits, 4) if kind == FLOAT else append_big(out, bits, 8)


cdef int put_text(object value, Buffer* out) except -1:
    cdef const char* data
    cdef Py_ssize_t size
    try:
        data = PyUnicode_AsUTF8AndSize(value, &size)
    except UnicodeEncodeError:
        raise UnusableRecord(
            f"{shown(value)} holds a lone surrogate, which Text cannot. Emit bytes") from None
    append_vint(out, size)
    return append(out, data, size)


cdef int put_map(dict value, Buffer* out) except -1:
    sides = [plain(side) for entry in value.items() for side in entry]
    cdef bint has_double = any([type(side) is float for side in sides])
    append_byte(out, has_double)
    if has_double:
        append_byte(out, DOUBLE_ID)
        append_big(out, len(DOUBLE_CLASS), 2)
        append(out, <const char*>DOUBLE_CLASS, len(DOUBLE_CLASS))
    append_big(out, len(value), 4)
    for side in sides:
        kind = kind_of(side, side)
        append_byte(out, IDS[kind] & 255)
        put(kind, side, out, True)
    return 0


cdef int put(int kind, object value, Buffer* out, bint exact) except -1:
    """Return 1 if the class is not for values of this type."""
    given = type(value)
    if given is str and kind == TEXT:
        return put_text(value, out)
    if given is int and BYTE <= kind <= VLONG:
        return put_whole(kind, value, out)
    if kind in (FLOAT, DOUBLE) and (given is float or (given is int and not exact)):
        return put_real(kind, value, out)
    if given is bytes and (kind in (BYTES, OTHER) or (kind == TEXT and not exact)):
        if kind == TEXT:
            append_vint(out, len(<bytes>value))
        elif kind == BYTES:
            append_big(out, len(<bytes>value), 4)
        return append(out, <const char*>value, len(<bytes>value))
    if given is bool and kind == BOOLEAN:
        return append_byte(out, value is True)
    if given is dict and kind == MAP:
        return put_map(value, out)
    return not (value is None and kind == NOTHING)


cdef str short_name(int kind):
    return NAMES[kind].removeprefix(PACKAGE)


@cython.final
cdef class Writable:
    """With no `encoding`, Text is read as bytes. One that `is_exact` was inferred from a value, and
    takes only that value's type, so that the outcome does not depend on which came first."""

    def __init__(self, str name, *, encoding="utf-8", errors="strict", bint is_exact=False):
        self.name = name
        self.is_exact = is_exact
        self._kind = KINDS.get(name, OTHER)
        self._encoding = None if encoding is None else encoding.encode()
        self._errors = errors.encode()
        self._utf8 = encoding == "utf-8"

    def decode(self, bytes data not None):
        return self.read(data, len(data))

    def encode(self, value):
        cdef Buffer out = Buffer(NULL, 0, 0)
        try:
            reserve(&out, 0)
            self.write(value, &out)
            return out.data[:out.size]
        finally:
            release(&out)

    cdef int write(self, object value, Buffer* out) except -1:
        """After an error, `out` may hold a part of the value."""
        cdef bint exact = self.is_exact
        if self._kind != MAP and not put(self._kind, value, out, exact):
            return 0
        if put(self._kind, plain(value), out, exact):
            takes = ", which takes its serialised bytes" if self._kind == OTHER else ""
            raise UnusableRecord(
                f"{shown(value)}, a {type_name(value)}, cannot be written as "
                f"{self.name.removeprefix(PACKAGE)}{takes}")
        return 0

    cdef object read(self, const uint8_t* data, size_t size):
        """Raises Malformed or UnicodeDecodeError."""
        cdef Cursor cursor = Cursor(data, data + size)
        try:
            if self._kind != OTHER:
                value = self._take(self._kind, &cursor, 0)
                if cursor.at != cursor.end:
                    raise Malformed
                return value
        except _Opaque:
            pass
        return PyBytes_FromStringAndSize(<const char*>data, size)

    cdef object _take(self, int kind, Cursor* cursor, int depth):
        cdef int64_t whole
        cdef uint32_t single_bits
        cdef float single
        cdef double real
        if kind == TEXT:
            return self._take_text(cursor)
        if kind == LONG:
            return <int64_t>load_big(step(cursor, 8), 8)
        if kind == INT:
            return <int32_t>load_big(step(cursor, 4), 4)
        if kind == BYTES:
            whole = <int32_t>load_big(step(cursor, 4), 4)
            return PyBytes_FromStringAndSize(<const char*>step(cursor, whole), whole)
        if kind == DOUBLE:
            whole = load_big(step(cursor, 8), 8)
            memcpy(&real, &whole, 8)
            return real
        if kind == FLOAT:
            single_bits = load_big(step(cursor, 4), 4)
            memcpy(&single, &single_bits, 4)
            return single
        if kind in (VINT, VLONG):
            if not get_vint(cursor, &whole) or (kind == VINT and whole != <int32_t>whole):
                raise Malformed
            return whole
        if kind == SHORT:
            return <int16_t>load_big(step(cursor, 2), 2)
        if kind == BYTE:
            return <int8_t>step(cursor, 1)[0]
        if kind == BOOLEAN:
            return step(cursor, 1)[0] != 0
        if kind == MAP and depth < MAX_DEPTH:
            return self._take_map(cursor, depth + 1)
        if kind != NOTHING:
            raise _Opaque

    cdef object _take_text(self, Cursor* cursor):
        cdef int64_t size
        if not get_vint(cursor, &size):
            raise Malformed
        cdef const char* text = <const char*>step(cursor, size)
        if self._utf8:
            return PyUnicode_DecodeUTF8(text, size, self._errors)
        if self._encoding is None:
            return PyBytes_FromStringAndSize(text, size)
        return PyUnicode_Decode(text, size, self._encoding, self._errors)

    cdef object _take_map(self, Cursor* cursor, int depth):
        cdef dict kinds = dict(MAP_IDS), entries = {}
        cdef int64_t size
        for _ in range(<int8_t>step(cursor, 1)[0]):
            number = <int8_t>step(cursor, 1)[0]
            size = load_big(step(cursor, 2), 2)
            kinds[number] = KINDS.get(step(cursor, size)[:size].decode("latin-1"), OTHER)
        size = <int32_t>load_big(step(cursor, 4), 4)
        if size < 0:
            raise Malformed
        for _ in range(size):
            key = self._take(kinds.get(<int8_t>step(cursor, 1)[0], OTHER), cursor, depth)
            if type(key) is dict or key in entries:  # Java keeps an int 1 and a long 1 apart.
                raise _Opaque
            entries[key] = self._take(kinds.get(<int8_t>step(cursor, 1)[0], OTHER), cursor, depth)
        return entries
