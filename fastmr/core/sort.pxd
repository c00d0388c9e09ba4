cimport cython
from libc.stdint cimport uint32_t

from fastmr.core.buffer cimport Pages
from fastmr.core.control cimport Control
from fastmr.core.kernels cimport Entry, Region
from fastmr.core.partition cimport Partitioner
from fastmr.core.streams cimport RecordStream


@cython.final
cdef class SpillControl(Control):
    cdef Control _task


@cython.final
cdef class SortedRun(RecordStream):
    cdef object owner  # Of the records, since a run may outlive its collector.
    cdef Partitioner partitioner
    cdef Control _control
    cdef bint _labelled
    cdef Pages _entries
    cdef Pages _spare
    cdef Pages _ends
    cdef Region _region
    cdef const Entry* _next
    cdef const Entry* _end

    cdef int sort(self, Region region, size_t count) except -1 nogil
    cdef bint select(self, uint32_t partition) noexcept nogil
    cdef Py_ssize_t _survey(self, size_t count) except -1 nogil
    cdef int _distribute(self, size_t count, size_t depth) except -1 nogil
