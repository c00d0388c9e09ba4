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

    cdef int flush(self) except -1 nogil


cdef Py_ssize_t read_at(
    int descriptor, object path, uint8_t* to, size_t size, int64_t offset) except -1 nogil
cdef int fail_with_errno(object path) except -1 nogil
