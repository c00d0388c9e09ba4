cimport cython
from libc.stdint cimport int64_t, uint8_t

from fastmr.core.buffer cimport Buffer
from fastmr.core.control cimport Control


cdef enum:
    WRITE_BYTES = 256 << 10


@cython.final
cdef class OutputFile:
    cdef readonly object path
    cdef readonly int64_t offset
    cdef Buffer pending
    cdef double seconds_writing
    cdef Control _control
    cdef int _descriptor
    cdef bint _suspended
    cdef bint _is_stream
    cdef object _codec
    cdef object _encoder
    cdef bint _has_member
    cdef int64_t _encoded

    cdef int flush(self) except -1 nogil
    cdef int _compress_pending(self) except -1
    cdef int _begin_member(self) except -1
    cdef int _end_member(self) except -1
    cdef int _write_bytes(self, bytes stored) except -1
    cdef int _write(self, const uint8_t* data, size_t size) except -1 nogil
    cdef int _close(self) except -1


cdef Py_ssize_t read_at(
    int descriptor, object path, uint8_t* to, size_t size, int64_t offset) except -1 nogil
cdef int fail_with_errno(object path) except -1 nogil
