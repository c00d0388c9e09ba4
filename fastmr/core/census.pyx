"""Count a sorted stream's records as they pass, and note its largest groups."""
cimport cython
from libc.stdint cimport uint64_t

from fastmr.core.buffer cimport Buffer, append, release, reserve
from fastmr.core.keys cimport KeyCodec
from fastmr.core.streams cimport RecordStream

from contextlib import suppress

from fastmr.core.errors import DamagedData, shown

cdef enum:
    KEPT = 5
    SMALLEST_GROUP = 2
    LONGEST_KEY = 4 << 10


@cython.final
cdef class Census(RecordStream):
    cdef readonly uint64_t records
    cdef RecordStream _stream
    cdef uint64_t _group_size
    cdef uint64_t _entry_size  # What a group needs to be among the largest.
    cdef size_t _smallest  # The place that it would take.
    cdef Buffer _keys[KEPT]
    cdef uint64_t _sizes[KEPT]

    def __init__(self, RecordStream stream not None):
        self._stream = stream
        self._entry_size = SMALLEST_GROUP
        for i in range(KEPT):
            reserve(&self._keys[i], 0)

    def __dealloc__(self):
        for i in range(KEPT):
            release(&self._keys[i])

    def largest(self, KeyCodec keys not None):
        """Each as (the key as a message shows it, records), largest first."""
        cdef Buffer* key
        found = []
        self._end_group()
        for i in range(KEPT):
            if self._sizes[i]:
                key, name = &self._keys[i], "<a key that cannot be shown>"
                # Some orders keep a part of the key with the value, and a long key is not kept.
                with suppress(DamagedData):
                    name = shown(keys.decode(key.data, key.size, key.data, 0))
                found.append((name, self._sizes[i]))
        return sorted(found, key=lambda group: (-group[1], group[0]))

    cdef int advance(self) except -1 nogil:
        if not self._stream.advance():
            return 0
        self.current = self._stream.current
        self.repeats, self.fragile = self._stream.repeats, self._stream.fragile
        self.records += 1
        if self._group_size >= self._entry_size and not self.repeats:
            self._end_group()
        self._group_size = self._group_size * (self.repeats != 0) + 1
        if self._group_size == self._entry_size:  # By the group's end its key will be gone.
            self._keys[self._smallest].size = 0
            if self.current.key_size <= LONGEST_KEY:
                append(&self._keys[self._smallest], self.current.key, self.current.key_size)
        return 1

    cdef object rest_of_key(self):
        return self._stream.rest_of_key()

    cdef void _end_group(self) noexcept nogil:
        cdef int i
        if self._group_size >= self._entry_size:
            self._sizes[self._smallest] = self._group_size
            for i in range(KEPT):
                if self._sizes[i] < self._sizes[self._smallest]:
                    self._smallest = i
            self._entry_size = max(<uint64_t>SMALLEST_GROUP, self._sizes[self._smallest] + 1)
        self._group_size = 0
