# distutils: sources = csrc/radix.c
"""Sort a region of the ring by partition and key, stably, and read it back a partition at a time.

Records stay where they are. Only entries move (see csrc/radix.h), which takes 32 bytes a record.
"""
cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastmr.core.kernels cimport (
    Record, Watch, common_padded, copy_record, equal_padded, get_record_padded, load32,
    locate_record, make_entry, prefetch, sort_entries,
)

cdef enum:
    LOOK_AHEAD = 16
    RECORDS_PER_CHECK = 1 << 16


cdef struct Place:
    uint32_t offset
    uint32_t partition


@cython.final
cdef class SpillControl(Control):
    """Stops when its task does, and can also be cancelled alone, once nobody wants the spill."""

    def __init__(self, Control task not None):
        Control.__init__(self)
        self._task = task

    cdef int check(self) except -1 nogil:
        return Control.check(self) if self.cancelled else self._task.check()


cdef int check_control(void* control) except -1 nogil:
    return (<Control>control).check()


@cython.final
cdef class SortedRun(RecordStream):
    """If `labelled`, each record is followed by its partition, in four bytes."""

    def __init__(
        self, size_t max_records, Partitioner partitioner not None, bint labelled,
        Control control=None,
    ):
        self._control = control or Control()
        self.partitioner = partitioner
        self._labelled = labelled
        self._entries = Pages((max_records + LOOK_AHEAD) * sizeof(Entry))
        self._spare = Pages(max_records * sizeof(Entry))
        self._ends = Pages(partitioner.count * sizeof(uint32_t))

    cdef int sort(self, Region region, size_t count) except -1 nogil:
        cdef Entry* entries = <Entry*>self._entries.data
        cdef const uint32_t* ends = <const uint32_t*>self._ends.data
        cdef size_t partition, start = 0
        cdef Watch watch = Watch(check_control, <void*>self._control, 0, False)
        self._region = region
        cdef size_t depth = self._survey(count)
        self._distribute(count, depth)
        for partition in range(self.partitioner.count):
            if sort_entries(
                entries + start, <Entry*>self._spare.data, ends[partition] - start, depth, &region,
                &watch,
            ) < 0:
                with gil:
                    raise MemoryError
            if watch.stopped:
                return -1  # With the exception that the check has raised.
            start = ends[partition]
        return 0

    cdef Py_ssize_t _survey(self, size_t count) except -1 nogil:
        """List the records' places and count each partition. Returns how many bytes all keys
        begin with, which sorting can skip."""
        cdef Place* places = <Place*>self._spare.data
        cdef uint32_t* sizes = <uint32_t*>self._ends.data
        cdef Region region = self._region
        cdef Record first, record
        cdef const uint8_t* start
        cdef const uint8_t* end
        cdef uint32_t offset = 0, partition = 0
        cdef size_t i
        memset(sizes, 0, self._ends.size)
        if count == 0:
            return 0
        get_record_padded(locate_record(&region, 0), &first)
        cdef size_t shared = first.key_size
        for i in range(count):
            if i % RECORDS_PER_CHECK == RECORDS_PER_CHECK - 1:
                self._control.check()
            start = locate_record(&region, offset)
            prefetch(start + 1024)
            end = get_record_padded(start, &record)
            if self._labelled:
                partition = load32(end)
                end += 4
            elif self.partitioner.count > 1:
                partition = self.partitioner.partition(record.key, record.key_size)
            places[i] = Place(offset, partition)
            sizes[partition] += 1
            shared = common_padded(first.key, record.key, min(shared, record.key_size))
            offset += end - start
        return shared

    cdef int _distribute(self, size_t count, size_t depth) except -1 nogil:
        """Make the entries, each among those of its partition."""
        cdef const Place* places = <const Place*>self._spare.data
        cdef Entry* entries = <Entry*>self._entries.data
        cdef uint32_t* cursors = <uint32_t*>self._ends.data
        cdef Region region = self._region
        cdef Record record
        cdef uint32_t size, start = 0
        cdef size_t i
        for i in range(self.partitioner.count):
            size = cursors[i]
            cursors[i] = start
            start += size
        for i in range(count):
            if i % RECORDS_PER_CHECK == RECORDS_PER_CHECK - 1:
                self._control.check()
            prefetch(locate_record(&region, places[min(i + LOOK_AHEAD, count - 1)].offset))
            get_record_padded(locate_record(&region, places[i].offset), &record)
            entries[cursors[places[i].partition]] = make_entry(
                record.key + depth, record.key_size - depth, places[i].offset)
            cursors[places[i].partition] += 1
        return 0

    cdef bint select(self, uint32_t partition) noexcept nogil:
        """Start on a partition, and return whether it has any record."""
        cdef const Entry* entries = <const Entry*>self._entries.data
        cdef const uint32_t* ends = <const uint32_t*>self._ends.data
        self._next = entries + (ends[partition - 1] if partition else 0)
        self._end = entries + ends[partition]
        self.current.key = NULL
        return self._next != self._end

    cdef int advance(self) except -1 nogil:
        if self._next == self._end:
            return 0
        if <size_t>self._next % (RECORDS_PER_CHECK * sizeof(Entry)) == 0:
            self._control.check()  # A combiner may write too little for its writer to do so.
        # Past the last entry lie zeros or older entries, and a prefetch does not mind which.
        cdef const uint8_t* ahead = locate_record(
            &self._region, <uint32_t>self._next[LOOK_AHEAD].low)
        prefetch(ahead)
        cdef Record previous
        copy_record(&previous, &self.current)
        prefetch(ahead + 31)
        if previous.key_size + previous.value_size > 32:
            prefetch(ahead + 64)
            prefetch(ahead + 127)
        get_record_padded(locate_record(&self._region, <uint32_t>self._next.low), &self.current)
        self._next += 1
        self.repeats = previous.key != NULL and equal_padded(
            self.current.key, self.current.key_size, previous.key, previous.key_size)
        return 1
