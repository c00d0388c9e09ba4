# distutils: sources = csrc/scan.c csrc/utf8.c csrc/number_text.c
"""Write pairs as lines of text.

Encoded records whose fields are text and everyday numbers are printed without the GIL. Any other
record is decoded and takes the same way as a pair from Python.
"""
cimport cython
from cpython.iterator cimport PyIter_Check
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr

from fastmr.core.buffer cimport (
    Buffer, append, append_byte, append_padded, end_at, release, reserve,
)
from fastmr.core.cells cimport IS_REAL, Cell, get_cell
from fastmr.core.files cimport WRITE_BYTES, OutputFile
from fastmr.core.kernels cimport (
    NUMBER_ROOM, Record, count_line_ends, get_varint_padded, is_ascii_padded, is_ascii_str,
    is_utf8, print_real, print_whole, str_data, str_length,
)
from fastmr.core.keys cimport K_BYTES, K_END, K_STR, K_TUPLE, get_whole_key
from fastmr.core.streams cimport Sink
from fastmr.core.values cimport V_BYTES, V_BYTES_TO_END, V_STR, V_TUPLE
from fastmr.formats.field_text cimport int_text

from fastmr.core.errors import UnusableRecord, shown


@cython.final
cdef class TextWriter(Sink):
    cdef OutputFile _file
    cdef Buffer* _out
    cdef Buffer _separator
    cdef str _encoding
    cdef str _errors
    cdef bint _utf8
    cdef bytes _wide_line_end  # None in an encoding that extends ASCII.
    cdef size_t _fields  # On the line so far.
    cdef uint64_t _lines_pending
    cdef bint _met_line_end
    cdef bint _quotes

    def __init__(
        self, OutputFile file not None, keys, *, bytes separator, encoding, errors, quotes=False
    ):
        """With `quotes`, text that holds the separator or a line end is quoted as in CSV."""
        Sink.__init__(self, keys)
        self._file = file
        self._out = &self._file.pending
        append(&self._separator, <const char*>separator, len(separator))
        self._encoding = encoding
        self._errors = errors
        self._quotes = quotes and len(separator) > 0
        self._utf8 = encoding == "utf-8"
        line_end = "\n".encode(encoding)
        self._wide_line_end = None if line_end == b"\n" else line_end

    def __dealloc__(self):
        release(&self._separator)

    @property
    def sink(self):
        return self

    def finish(self):
        self._flush()
        self._file.finish()
        broken = self._met_line_end and not self._quotes
        return {**self._file.counters(), "PARTS_WITH_LINE_ENDS": int(broken)}

    @property
    def held_bytes(self):
        return self._out.capacity

    def suspend(self):
        self._flush()
        self._file.suspend()

    def abandon(self):
        self._file.abandon()

    cdef int _flush(self) except -1 nogil:
        cdef int ascii
        if self._wide_line_end is None and (
            count_line_ends(self._out.data, self._out.size, &ascii) != self._lines_pending
            or memchr(self._out.data, 13, self._out.size)
        ):
            self._met_line_end = True
        self._lines_pending = 0
        return self._file.flush()

    cdef inline int _begin_field(self) except -1 nogil:
        if self._fields:
            append_padded(self._out, self._separator.data, self._separator.size)
        self._fields += 1
        return 0

    cdef inline int _end_line(self) except -1 nogil:
        self.records += 1
        if self._fields and self._wide_line_end is None:
            append_byte(self._out, 10)
            self._lines_pending += 1
        elif self._fields:
            with gil:
                append(self._out, <const char*>self._wide_line_end, len(self._wide_line_end))
        return self._flush() if self._out.size >= WRITE_BYTES else 0

    # ---- From Python objects ----

    cdef int put_pair(self, object key, object value) except -1:
        cdef size_t start = self._out.size
        self._fields = 0
        try:
            self._put_side(key)
            self._put_side(value)
        except BaseException:
            self._out.size = start  # The caller may go on, and must not leave half a line.
            raise
        return self._end_line()

    cdef int _put_side(self, object side) except -1:
        if isinstance(side, (tuple, dict)):
            for field in (side.values() if isinstance(side, dict) else side):
                self._put_field(field)
        elif side is not None:
            self._put_field(side)
        return 0

    cdef int _put_field(self, object field) except -1:
        cdef int overflow
        cdef int64_t whole
        cdef uint8_t* end = NULL
        self._begin_field()
        if self._quotes and isinstance(field, (str, bytes)):
            field = self._quoted(field)
        if type(field) is str and self._utf8 and is_ascii_str(field):
            return append(self._out, str_data(field), str_length(field))
        if self._wide_line_end is not None:
            pass
        elif type(field) is int:
            whole = PyLong_AsLongLongAndOverflow(field, &overflow)
            if not overflow:
                end = print_whole(reserve(self._out, NUMBER_ROOM), whole)
        elif type(field) is float:
            end = print_real(reserve(self._out, NUMBER_ROOM), field)
        if end != NULL:
            end_at(self._out, end)
            return 0
        cdef bytes text = self._as_bytes(field)
        return append(self._out, <const char*>text, len(text))

    cdef object _quoted(self, object field):
        separator = self._separator.data[:self._separator.size]
        quote, breaks = b'"', (separator, b"\n", b"\r")
        if isinstance(field, str):
            quote, breaks = '"', (separator.decode(self._encoding, "surrogateescape"), "\n", "\r")
        if any([mark in field for mark in breaks]):
            return quote + field.replace(quote, 2 * quote) + quote
        return field

    cdef bytes _as_bytes(self, object field):
        if field is None:
            return b""
        if isinstance(field, (bytes, bytearray, memoryview)):
            if self._wide_line_end is None:
                return bytes(memoryview(field))
            field = str(field, "utf-8", "surrogateescape")  # Raw, they would spoil all after them.
        if PyIter_Check(field):
            raise UnusableRecord(
                f"the iterator {shown(field)} cannot be written; emit list(values) instead")
        if type(field) is int:
            field = int_text(field)
        try:
            text = field if isinstance(field, str) else str(field)
            if self._wide_line_end is not None and ("\n" in text or "\r" in text):
                self._met_line_end = True
            return str.encode(text, self._encoding, self._errors)
        except UnicodeEncodeError as error:
            raise UnusableRecord(
                f"{shown(field)} cannot be written as {self._encoding} ({error.reason}). "
                "Give TextOutput another encoding= or errors=") from None

    # ---- From encoded records. The _print methods return 0 to decline. ----

    cdef int put_record(self, const Record* record) except -1 nogil:
        cdef size_t start = self._out.size
        self._fields = 0
        if self._utf8 and self._print_key(record.key, record.key + record.key_size) and (
            record.value_size == 0
            or self._print_value(record.value, record.value + record.value_size)
        ):
            return self._end_line()
        self._out.size = start
        return Sink.put_record(self, record)

    cdef int _print_key(self, const uint8_t* at, const uint8_t* end) except -1 nogil:
        cdef const uint8_t* stop
        if at[0] == K_STR or at[0] == K_BYTES:
            return self._print_text(at + 1, end - at - 1, at[0] == K_STR)
        cdef bint in_tuple = at[0] == K_TUPLE
        cdef Cell cell
        at += in_tuple
        cell.state = 0
        while at < end - in_tuple:
            if at[0] == K_STR or at[0] == K_BYTES:
                stop = at + 1
                while stop[0] > 1:
                    stop += 1
                if stop[0] != K_END or not self._print_text(at + 1, stop - at - 1, at[0] == K_STR):
                    return 0
                at = stop + 1
            else:
                at = get_whole_key(at, &cell.number.whole)
                if at == NULL:
                    return 0
                self._print_number(&cell)
        return 1

    cdef int _print_value(self, const uint8_t* at, const uint8_t* end) except -1 nogil:
        cdef size_t size, count = 1
        cdef uint8_t tag
        cdef Cell cell
        if at[0] == V_BYTES_TO_END:
            return self._print_text(at + 1, end - at - 1, False)
        if at[0] == V_TUPLE:
            at = get_varint_padded(at + 1, &count)
        for _ in range(count):
            tag = at[0]
            if tag == V_STR or tag == V_BYTES:
                at = get_varint_padded(at + 1, &size)
                if not self._print_text(at, size, tag == V_STR):
                    return 0
                at += size
            else:
                at = get_cell(at, &cell)
                if at == NULL or not self._print_number(&cell):
                    return 0
        return 1

    cdef inline int _print_text(self, const uint8_t* data, size_t size, bint text) except -1 nogil:
        if text and not is_ascii_padded(data, size) and not is_utf8(data, size):
            return 0  # It holds a lone surrogate.
        cdef size_t i
        for i in range(size if self._quotes else 0):
            if data[i] == self._separator.data[0] or data[i] == 10 or data[i] == 13:
                return 0
        self._begin_field()
        append_padded(self._out, data, size)
        return 1

    cdef inline int _print_number(self, const Cell* cell) except -1 nogil:
        self._begin_field()
        cdef uint8_t* to = reserve(self._out, NUMBER_ROOM)
        if cell.state & IS_REAL:
            to = print_real(to, cell.number.real)
        else:
            to = print_whole(to, cell.number.whole)
        if to != NULL:
            end_at(self._out, to)
        return to != NULL
