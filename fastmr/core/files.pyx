"""Reading and writing at an offset, without the GIL. Errors name the file."""
cimport cython
from libc.errno cimport EINTR, errno
from posix.unistd cimport close, pread, pwrite

from fastmr.core.buffer cimport release, reserve

import os


cdef int fail_with_errno(object path) except -1 nogil:
    cdef int number = errno
    with gil:
        raise OSError(number, os.strerror(number), path)


cdef Py_ssize_t read_at(
    int descriptor, object path, uint8_t* to, size_t size, int64_t offset
) except -1 nogil:
    """Return how many bytes were read, which is less than `size` only at the end of the file."""
    cdef size_t done = 0
    cdef Py_ssize_t count
    while done < size:
        count = pread(descriptor, to + done, size - done, offset + done)
        if count == 0:
            break
        if count > 0:
            done += count
        elif errno != EINTR:
            fail_with_errno(path)
    return done


@cython.final
cdef class OutputFile:
    """Writers append to `pending`, and call flush() once it holds WRITE_BYTES.

    The file is created if need be and never truncated, so several writers can share one.
    """

    def __cinit__(self):
        self._descriptor = -1

    def __init__(self, path, Control control not None, int64_t offset=0):
        self.path = path
        self.offset = offset
        self._control = control
        reserve(&self.pending, 0)
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)

    def __dealloc__(self):
        release(&self.pending)
        if self._descriptor >= 0:
            close(self._descriptor)

    def finish(self):
        """Write what is pending and close the file."""
        with nogil:
            self.flush()
        self.abandon()

    def abandon(self):
        descriptor, self._descriptor = self._descriptor, -1
        release(&self.pending)
        if descriptor >= 0:
            os.close(descriptor)

    cdef int flush(self) except -1 nogil:
        cdef size_t done = 0
        cdef Py_ssize_t count
        self._control.check()
        while done < self.pending.size:
            count = pwrite(
                self._descriptor, self.pending.data + done, self.pending.size - done, self.offset)
            if count >= 0:
                done += count
                self.offset += count
            elif errno != EINTR:
                fail_with_errno(self.path)
        self.pending.size = 0
        return 0
