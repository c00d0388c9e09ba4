cimport cython
from libc.stdint cimport uint8_t

from fastmr.core.buffer cimport Buffer, Slice
from fastmr.core.kernels cimport load32
from fastmr.operators.sort_lines cimport Key


@cython.final
cdef class KeyFields:
    cdef const Key* keys
    cdef size_t count
    cdef Buffer _keys
    cdef Buffer _separator

    cdef Slice select(self, Slice text, const Key* key) noexcept nogil
    cdef int encode(self, Slice text, Buffer* out) except -1 nogil
    cdef const uint8_t* _find_separator(self, const uint8_t* at, const uint8_t* end) noexcept nogil


cdef inline Slice key_text(const uint8_t* key, size_t size, bint by_fields) noexcept nogil:
    """The key as the command printed it."""
    cdef size_t start = load32(key + size - 4) if by_fields else 1
    return Slice(key + start, size - start - 5 * by_fields)
