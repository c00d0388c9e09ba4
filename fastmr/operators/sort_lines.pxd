from libc.stdint cimport int64_t, uint8_t

from fastmr.core.buffer cimport Buffer, Slice


# A sort_keys.SortKey.
cdef struct Key:
    int64_t start_field
    int64_t start_char
    int64_t end_field
    int64_t end_char
    bint skip_start_blanks
    bint skip_end_blanks
    bint numeric
    bint reverse


cdef int put_text(Buffer* out, Slice text, uint8_t flip) except -1 nogil
cdef int put_number(Buffer* out, Slice text, uint8_t flip) except -1 nogil
