"""Merge sorted streams into one, stably, with a tree of losers.

Each stream's current record stands in the tree as one 128-bit *ticket*: its key's prefix (see
csrc/bytes.h) with the stream's number in the lowest 16 bits. The smaller ticket wins, which gives
ties to the earlier stream. Keys themselves are read only when two prefixes are equal and cut.
"""
cimport cython
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport uint16_t, uint64_t

from fastmr.core.buffer cimport Buffer, Slice, append_padded, release, reserve
from fastmr.core.kernels cimport (
    PREFIX_BYTES, Record, compare, copy_record, equal_padded, prefix_is_cut, prefix_padded,
    swap_if, u128,
)
from fastmr.core.segments cimport SegmentReader
from fastmr.core.streams cimport RecordStream

MAX_STREAMS = 1 << 16


cdef inline u128 exhausted(size_t stream) noexcept nogil:
    return ~<u128>0 << 16 | stream


cdef inline bint same_prefix(u128 a, u128 b) noexcept nogil:
    return (a ^ b) >> 16 == 0


cdef inline bint undecided(u128 a, u128 b) noexcept nogil:
    """Whether the keys must be read. Written so that it costs one branch, which is rarely taken."""
    return (<uint64_t>((a ^ b) >> 64) | <uint64_t>(a ^ b) >> 16 | (not prefix_is_cut(a))) == 0


@cython.final
cdef class Merger(RecordStream):
    cdef tuple _owned
    cdef PyObject** _streams
    cdef size_t _count
    cdef Buffer _tree
    cdef u128 _winner
    cdef bint _started
    cdef bint _met_cut_prefix
    cdef Buffer _previous_key

    def __init__(self, streams):
        self._owned = tuple([<RecordStream?>stream for stream in streams] or [RecordStream()])
        self._streams = PySequence_Fast_ITEMS(self._owned)
        self._count = len(self._owned)
        if self._count > MAX_STREAMS:
            raise ValueError(f"cannot merge more than {MAX_STREAMS} streams at once")
        for stream in self._owned:
            if type(stream) is SegmentReader:
                (<SegmentReader>stream).defers_values = True
        reserve(&self._tree, self._count * sizeof(u128))
        self.fragile = True

    def __dealloc__(self):
        release(&self._tree)
        release(&self._previous_key)

    cdef int advance(self) except -1 nogil:
        cdef u128 previous = self._winner, ticket
        cdef size_t stream = <uint16_t>previous
        cdef Slice key = Slice(self.current.key, self.current.key_size)
        if not self._started:
            self._started = True
            self._winner = self._play(1)
            return self._show_winner()
        if previous == exhausted(stream):
            return 0
        if (<RecordStream>self._streams[stream]).fragile and prefix_is_cut(previous):
            self._previous_key.size = 0
            append_padded(&self._previous_key, key.data, key.size)
            key.data = self._previous_key.data

        self._draw(stream, &ticket)
        # While a stream repeats its key it stays the winner, and nothing is replayed.
        self.repeats = ticket == previous and self._has_key(ticket, key)
        if not self.repeats:
            self._winner = self._replay(ticket)
            self.repeats = same_prefix(self._winner, previous)
            if undecided(self._winner, previous):
                self.repeats = self._has_key(self._winner, key)
        return self._show_winner()

    cdef inline Record* _record(self, u128 ticket) noexcept nogil:
        return &(<RecordStream>self._streams[<uint16_t>ticket]).current

    cdef inline int _show_winner(self) except -1 nogil:
        cdef Record* record = self._record(self._winner)
        if record.value == NULL and record.value_size:
            (<SegmentReader>self._streams[<uint16_t>self._winner]).load_value()
        copy_record(&self.current, record)
        return self._winner != exhausted(<uint16_t>self._winner)

    cdef inline bint _has_key(self, u128 ticket, Slice key) noexcept nogil:
        """For a ticket whose prefix is that of `key`."""
        cdef Record* record = self._record(ticket)
        return not prefix_is_cut(ticket) or equal_padded(
            record.key, record.key_size, key.data, key.size)

    cdef inline int _draw(self, size_t stream, u128* ticket) except -1 nogil:
        cdef Record* record = self._record(stream)
        if (<RecordStream>self._streams[stream]).advance():
            ticket[0] = prefix_padded(record.key, record.key_size) | stream
            self._met_cut_prefix |= record.key_size > PREFIX_BYTES
        else:
            ticket[0] = exhausted(stream)
        return 0

    cdef inline bint _beats(self, u128 a, u128 b) noexcept nogil:
        if not undecided(a, b):
            return a < b
        cdef Record* first = self._record(a)
        cdef Record* second = self._record(b)
        cdef int order = compare(
            first.key + PREFIX_BYTES, first.key_size - PREFIX_BYTES,
            second.key + PREFIX_BYTES, second.key_size - PREFIX_BYTES)
        return (order < 0) | ((order == 0) & (a < b))

    cdef inline u128 _replay(self, u128 ticket) noexcept nogil:
        """Carry a stream's new ticket from its leaf to the root, and return the winner."""
        cdef u128* losers = <u128*>self._tree.data
        cdef size_t node = (self._count + <uint16_t>ticket) // 2
        if not self._met_cut_prefix:
            while node:
                swap_if(losers[node] < ticket, losers + node, &ticket)
                node //= 2
        while node:
            swap_if(self._beats(losers[node], ticket), losers + node, &ticket)
            node //= 2
        return ticket

    cdef u128 _play(self, size_t node) except? 0 nogil:
        """Fill the tree below `node` and return its winner. Stream n is leaf count + n."""
        cdef u128 left, right
        if node >= self._count:
            self._draw(node - self._count, &left)
            return left
        left = self._play(2 * node)
        right = self._play(2 * node + 1)
        if self._beats(right, left):
            left, right = right, left
        (<u128*>self._tree.data)[node] = right
        return left
