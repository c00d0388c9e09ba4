"""Send each pair to the writer of its key's directory, with one file open at a time."""
from fastmr.core.streams cimport Sink

from collections import Counter

cdef Py_ssize_t MAX_REMEMBERED = 1 << 12
cdef Py_ssize_t MAX_HELD_BYTES = 3 << 20


cdef class Router(Sink):
    """`directory_of(fields)` names the directory for a key's first `width` fields, and
    `open_writer(directory)` is called once for each."""
    cdef Py_ssize_t _width
    cdef readonly Py_ssize_t held_bytes
    cdef object _directory_of
    cdef object _open_writer
    cdef dict _writers
    cdef set _holding
    cdef dict _directories

    def __init__(self, keys, width, directory_of, open_writer):
        Sink.__init__(self, keys)
        self._width = width
        self._directory_of = directory_of
        self._open_writer = open_writer
        self._writers, self._holding, self._directories = {}, set(), {}

    @property
    def sink(self):
        return self

    cdef int put_pair(self, object key, object value) except -1:
        fields = key[:self._width] if isinstance(key, tuple) else (key,)
        # Only for str, since 1 and True are equal but are not written alike.
        cdef bint all_text = all([type(field) is str for field in fields])
        directory = self._directories.get(fields) if all_text else None
        if directory is None:
            directory = self._directory_of(fields)
            if all_text and len(self._directories) < MAX_REMEMBERED:
                self._directories[fields] = directory

        writer = self._writers.get(directory)
        if writer is None:
            writer = self._writers[directory] = self._open_writer(directory)
            writer.suspend()
        self._holding.add(writer)
        self.held_bytes -= writer.held_bytes
        try:
            (<Sink?>writer.sink).put_pair(key, value)
        finally:
            self.held_bytes += writer.held_bytes
        self.records += 1
        if self.held_bytes > MAX_HELD_BYTES:
            self.suspend()
        return 0

    def suspend(self):
        while self._holding:
            self._holding.pop().suspend()
        self.held_bytes = 0

    def finish(self):
        totals = Counter()
        for writer in self._writers.values():
            totals.update(writer.finish())
        return totals

    def abandon(self):
        for writer in self._writers.values():
            writer.abandon()
