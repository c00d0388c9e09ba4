cimport cython
from libc.stdint cimport uint32_t, uint64_t

from fastmr.core.buffer cimport Buffer
from fastmr.core.codec cimport Codec
from fastmr.core.files cimport OutputFile
from fastmr.core.kernels cimport Record
from fastmr.core.streams cimport Sink


cdef struct IndexEntry:
    uint64_t offset
    uint64_t size
    uint64_t records
    uint64_t records_before
    uint64_t key_bytes_before
    uint64_t value_bytes_before
    uint32_t largest_block
    uint32_t checksum


@cython.final
cdef class SpillWriter(Sink):
    cdef bint weighs_time
    cdef OutputFile _file
    cdef Codec _codec
    cdef bytes _header
    cdef bint _only_if_it_pays
    cdef size_t _block_bytes
    cdef size_t _large_value
    cdef size_t _block_start
    cdef size_t _raw_blocks_left
    cdef size_t _raw_streak
    cdef uint64_t _key_bytes
    cdef IndexEntry _entry
    cdef Buffer _index
    cdef Buffer _compressed

    cdef int end_segment(self) except -1 nogil
    cdef int _put_large(self, const Record* record) except -1 nogil
    cdef int _begin_block(self) except -1 nogil
    cdef int _end_block(self) except -1 nogil
    cdef bint _pays(self, size_t plain, double seconds) noexcept nogil
    cdef int _compress(self, size_t size) except -1 nogil
