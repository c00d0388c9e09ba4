"""Keep an even sample of the encoded keys that pass, to choose ranges from."""
from libc.stdint cimport uint64_t

from fastmr.core.kernels cimport Record
from fastmr.core.streams cimport Sink

from fastmr.core.order import group_prefix

cdef size_t LONGEST_BOUND = 1024
cdef Py_ssize_t MOST_KEYS = 1 << 14


cdef class KeySample(Sink):
    """`found` holds (key, weight). With `group_fields`, keys are cut to their groups."""
    cdef readonly list found
    cdef size_t _group_fields
    cdef uint64_t _every

    def __init__(self, keys, size_t group_fields=0):
        Sink.__init__(self, keys)
        self.found = []
        self._group_fields = group_fields
        self._every = 1

    cdef int put_record(self, const Record* record) except -1 nogil:
        self.records += 1
        if self.records % self._every:
            return 0
        with gil:
            key = (<const char*>record.key)[:record.key_size]
            if self._group_fields:
                key = group_prefix(key, self._group_fields)
            self.found.append((key[:LONGEST_BOUND], 1 + record.key_size + record.value_size))
            if len(self.found) == MOST_KEYS:
                del self.found[::2]
                self._every *= 2
        return 0
