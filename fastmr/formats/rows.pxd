from libc.stdint cimport int64_t, uint8_t

from fastmr.core.buffer cimport Buffer, Slice
from fastmr.formats.lines cimport LineSource


cdef class RowSource(LineSource):
    cdef Slice* fields
    cdef size_t width
    cdef public object names
    cdef public bint has_header
    cdef public size_t expected_width
    cdef public int64_t data_start

    cdef object _dialect
    cdef uint8_t _separator
    cdef bint _quoted
    cdef Buffer _fields
    cdef bint _has_doubled_quotes

    cdef int next_row(self) except -1 nogil
    cdef int fail(self, object message) except -1

    cdef int _cut_row(self) except -1 nogil
    cdef const uint8_t* _closing_quote(self) noexcept nogil
    cdef void _undouble_quotes(self) noexcept nogil
    cdef bint _is_blank(self) noexcept nogil
