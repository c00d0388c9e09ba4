"""Reading and writing at an offset, without the GIL. Errors name the file."""
cimport cython
from libc.errno cimport EINTR, errno
from posix.unistd cimport close, pread, pwrite, write

from fastmr.core.buffer cimport release, reserve
from fastmr.core.clock cimport now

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

    The file is created if need be and never truncated, so several writers can share one. For
    `path`, the descriptor of a pipe or a terminal will do.
    """

    def __cinit__(self):
        self._descriptor = -1

    def __init__(self, path, Control control not None, int64_t offset=0):
        self.path = path
        self.offset = offset
        self._control = control
        reserve(&self.pending, 0)
        self._is_stream = isinstance(path, int)
        flags = os.O_WRONLY | os.O_CREAT
        self._descriptor = os.dup(path) if self._is_stream else os.open(path, flags, 0o666)

    def __dealloc__(self):
        release(&self.pending)
        if self._descriptor >= 0:
            close(self._descriptor)

    def finish(self):
        """Write what is pending and close the file."""
        with nogil:
            self.flush()
        self.abandon()

    def suspend(self):
        """Free the buffer. From now on the file is open only while it is written to."""
        self.finish()
        self._suspended = True
        reserve(&self.pending, 0)

    def abandon(self):
        self._suspended = False
        descriptor, self._descriptor = self._descriptor, -1
        release(&self.pending)
        if descriptor >= 0:
            os.close(descriptor)

    cdef int flush(self) except -1 nogil:
        cdef size_t size, done = 0
        cdef Py_ssize_t count
        self._control.check()
        if self._suspended and self.pending.size:
            with gil:
                self._descriptor = os.open(self.path, os.O_WRONLY)
        self.seconds_writing -= now()
        while done < self.pending.size:
            size = self.pending.size - done
            if self._is_stream:
                count = write(self._descriptor, self.pending.data + done, size)
            else:
                count = pwrite(self._descriptor, self.pending.data + done, size, self.offset)
            if count >= 0:
                done += count
                self.offset += count
            elif errno != EINTR:
                fail_with_errno(self.path)
            else:
                self._control.check()
        self.seconds_writing += now()
        self.pending.size = 0
        if self._suspended and self._descriptor >= 0:
            with gil:
                descriptor, self._descriptor = self._descriptor, -1
                os.close(descriptor)
        return 0
