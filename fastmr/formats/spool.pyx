"""Python objects in a scratch file, for records that come from or go to the caller's memory.

A spool is a spill whose keys are empty. Its many short segments are what lets it be split.
"""
cimport cython

from fastmr.core.control cimport Control
from fastmr.core.kernels cimport Record
from fastmr.core.spill cimport SpillWriter
from fastmr.core.streams cimport END, RecordStream, Sink, Source
from fastmr.core.values cimport ValueCodec

import os
from bisect import bisect_right

from fastmr.core.errors import DamagedData, DamagedFile
from fastmr.core.runs import SPILL_FORMAT, SortOptions, Spill
from fastmr.core.segments import as_damage
from fastmr.core.spill import SegmentReader, count_segments, read_segment

cdef size_t SEGMENT_BYTES = 256 << 10
cdef size_t READ_BYTES = 256 << 10


@cython.final
cdef class SpoolWriter(Sink):
    """add() stores any object. As a Sink it stores (key, value) tuples."""
    cdef SpillWriter _spill
    cdef ValueCodec _values
    cdef size_t _segment_bytes

    def __init__(self, path, keys, control, kind=SPILL_FORMAT, ValueCodec values=None):
        Sink.__init__(self, keys)
        self._values = values or keys.values
        self._spill = SpillWriter(path, SortOptions(0, 0), keys, control, kind)

    @property
    def sink(self):
        return self

    cpdef int add(self, object item) except -1:
        self._value.size = 0
        self._values.encode(item, &self._value)
        cdef Record record = Record(self._value.data, 0, self._value.data, self._value.size)
        if record.value_size >= <size_t>1 << 31:
            raise ValueError("a record cannot take 2 GiB or more")
        self._spill.put_record(&record)
        self.records += 1
        self._segment_bytes += 2 + record.value_size
        if self._segment_bytes >= SEGMENT_BYTES:
            self._spill.end_segment()
            self._segment_bytes = 0
        return 0

    cdef int put_pair(self, object key, object value) except -1:
        return self.add((key, value))

    def finish(self):
        self._spill.end_segment()
        self.record_bytes = self._spill.record_bytes
        return {"BYTES_WRITTEN": self._spill.finish().size}

    @property
    def held_bytes(self):
        return self._spill._file.pending.capacity + self._spill._compressed.capacity

    def suspend(self):
        self._spill.suspend()

    def abandon(self):
        self._spill.__exit__()


cdef object spill_at(path, file):
    if file is not None:
        return Spill(path, file.seek(0, os.SEEK_END))
    try:
        return Spill(path, os.path.getsize(path))
    except OSError as error:
        raise as_damage(path, error) from None


def count_records(path, kind=SPILL_FORMAT, file=None):
    spill = spill_at(path, file)
    last = read_segment(spill, count_segments(spill, kind, file) - 1, kind, file)
    return last.records_before + last.records


cdef class SpoolSource(Source):
    """The objects numbered from `start`, `length` of them or, if that is None, all the rest.
    Given an open `file`, it reads that, and `path` only names it."""
    cdef object _file
    cdef object _spill
    cdef object _kind
    cdef object _name
    cdef ValueCodec _values
    cdef RecordStream _reader
    cdef Py_ssize_t _segment
    cdef Py_ssize_t _start
    cdef Py_ssize_t _end
    cdef readonly size_t bytes_read

    def __init__(
        self, path, ValueCodec values, Control control, start=0, length=None, *,
        kind=SPILL_FORMAT, name=None, file=None,
    ):
        self._spill = spill = spill_at(path, file)
        self._file = file
        self._kind = kind
        self._name = name
        self._values = values
        self.control = control
        self._start = start
        self._end = count_records(path, kind, file) if length is None else start + length
        self._segment = bisect_right(
            range(count_segments(spill, kind, file)), start,
            key=lambda number: read_segment(spill, number, kind, file).records_before) - 1
        segment = read_segment(spill, self._segment, kind, file)
        self._reader = SegmentReader(segment, READ_BYTES, control, file)
        for _ in range(start - segment.records_before):
            if not self._reader.advance():
                break
        self.position = start - 1

    def place(self):
        return f"{self._name}, record {self.position}" if self._name else Source.place(self)

    def fraction_left(self):
        return (self._end - self.position - 1) / <double>max(1, self._end - self._start)

    def stop(self):
        cdef Py_ssize_t unread = self.position + 1, length = self._end - unread
        self._end = unread
        return (unread, length) if length else None

    cdef object next_record(self):
        if self.position + 1 == self._end:
            return END
        while not self._reader.advance():
            self._segment += 1
            segment = read_segment(self._spill, self._segment, self._kind, self._file)
            self._reader = SegmentReader(segment, READ_BYTES, self.control, self._file)
        self.position += 1
        self.records += 1
        self.bytes_read += self._reader.current.value_size
        item = self._values.decode(self._reader.current.value, self._reader.current.value_size)
        self.keyed = type(item) is tuple and len(<tuple>item) == 2
        return item


@cython.final
cdef class PairsSource(SpoolSource):
    """An input file, whose damage no task that is run again could mend. It closes the file."""

    def close(self):
        self._file.close()

    cdef object next_record(self):
        try:
            return SpoolSource.next_record(self)
        except DamagedData as error:
            raise DamagedFile(str(error)) from None
