"""Cut a stream of bytes into records of one length."""
cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport INT64_MAX, int64_t

from fastmr.core.control cimport Control
from fastmr.core.streams cimport END, Source

from fastmr.core.errors import DamagedFile, locate

cdef int64_t READ_BYTES = 256 << 10


def partial_record(name, size, length):
    error = DamagedFile(
        f"{name} ends inside a record: the one at offset {size - size % length} has "
        f"{size % length} of its {length} bytes. The file is cut short, or that length is wrong")
    locate(error, "")
    return error


@cython.final
cdef class FixedSource(Source):
    """`file` is at the offset `start`. With no `end`, it is read until it has no more."""
    cdef object _file
    cdef object _name
    cdef int64_t _length
    cdef int64_t _start
    cdef int64_t _next
    cdef int64_t _end
    cdef bytes _block
    cdef Py_ssize_t _used

    def __init__(self, file, name, int64_t length, Control control not None, int64_t start, end):
        self._file = file
        self._name = name
        self._length = length
        self.control = control
        self._start = self._next = self.position = start
        self._end = INT64_MAX if end is None else end
        self._block = b""

    @property
    def bytes_read(self):
        return self._next - self._start

    def place(self):
        return f"{self._name}, offset {self.position}"

    def fraction_left(self):
        if self._end == INT64_MAX:
            return 0.0
        return (self._end - self._next) / <double>max(1, self._end - self._start)

    def stop(self):
        if self._end == INT64_MAX or self._next == self._end:
            return None
        rest, self._end = (self._next, self._end - self._next), self._next
        return rest

    def close(self):
        self._file.close()

    cdef object next_record(self):
        if self._next == self._end or (self._used == len(self._block) and not self._read_block()):
            return END
        record = PyBytes_FromStringAndSize(<const char*>self._block + self._used, self._length)
        self.position = self._next
        self._next += self._length
        self._used += self._length
        self.records += 1
        return record

    cdef int _read_block(self) except -1:
        self.control.check()
        cdef int64_t whole = max(1, READ_BYTES // self._length) * self._length
        cdef int64_t wanted = min(whole, self._end - self._next)
        block = self._file.read(wanted)
        if len(block) % self._length:
            raise partial_record(self._name, self._next + len(block), self._length)
        if len(block) < wanted and self._end != INT64_MAX:
            raise DamagedFile(f"{self._name} got shorter while the job ran")
        self._block, self._used = block, 0
        return len(block) != 0
