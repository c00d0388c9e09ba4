cimport cython
from libc.stdint cimport uint32_t

from fastmr.core.buffer cimport Pages
from fastmr.core.kernels cimport Entry, Region
from fastmr.core.partition cimport Partitioner
from fastmr.core.streams cimport RecordStream


@cython.final
cdef class SortedRun(RecordStream):
    cdef object owner  # Of the records, since a run may outlive its collector.
    cdef Partitioner partitioner
    cdef bint _labelled
    cdef Pages _entries
    cdef Pages _spare
    cdef Pages _ends
    cdef Region _region
    cdef const Entry* _next
    cdef const Entry* _end

    cdef int sort(self, Region region, size_t count) except -1 nogil
    cdef bint select(self, uint32_t partition) noexcept nogil
    cdef size_t _survey(self, size_t count) noexcept nogil
    cdef void _distribute(self, size_t count, size_t depth) noexcept nogil
