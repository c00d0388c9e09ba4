from libc.stdint cimport uint8_t

from fastmr.core.buffer cimport Buffer


cdef class Codec:
    cdef readonly uint8_t number

    cdef int compress(self, const uint8_t* data, size_t size, Buffer* out) except -1 nogil
    cdef int expand(
        self, const uint8_t* data, size_t size, uint8_t* to, size_t expanded) except -1 nogil
