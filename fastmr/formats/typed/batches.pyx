"""A Source for formats whose library decodes many records at a time."""
from libc.stdint cimport int64_t, uint64_t

from fastmr.core.control cimport Control
from fastmr.core.streams cimport END, Source

from fastmr.core.errors import BadRecord


cdef class BatchedSource(Source):
    """A subclass's load() calls hold(), or returns False at the end."""
    cdef readonly Py_ssize_t given  # Of the records that are held.
    cdef list _held
    cdef int64_t _first
    cdef int64_t _step
    cdef uint64_t _weight

    def __init__(self, Control control not None):
        self.control = control
        self._held = []

    def load(self):
        raise NotImplementedError

    def hold(self, list records not None, int64_t first, *, int64_t step=0, uint64_t weight=1):
        """Their positions go from `first` by `step`, and each counts as `weight` records. A
        BadRecord may stand in for one."""
        self._held, self._first, self._step, self._weight = records, first, step, weight
        self.given = 0

    def drop_from(self, Py_ssize_t index):
        del self._held[max(index, self.given):]

    cdef object next_record(self):
        while True:
            while self.given == len(self._held):
                self.control.check()
                self._held, self.given = [], 0
                if not self.load():
                    return END
            record = self._held[self.given]
            self.position = self._first + self.given * self._step
            self.given += 1
            if type(record) is not BadRecord:
                self.records += self._weight
                return record
            self.reject(record)


def as_dicts(list names not None, list columns not None, Py_ssize_t count):
    """The `count` rows of `columns`, which are lists."""
    cdef Py_ssize_t i
    cdef list column
    cdef dict blank = dict.fromkeys(names)
    cdef list rows = [blank.copy() for _ in range(count)]
    for name, column in zip(names, columns, strict=True):
        for i in range(min(count, len(column))):
            (<dict>rows[i])[name] = column[i]
    return rows
