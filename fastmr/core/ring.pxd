cimport cython
from libc.stdint cimport uint8_t

from fastmr.core.buffer cimport Pages
from fastmr.core.kernels cimport PADDING, Region


@cython.final
cdef class Ring:
    cdef readonly size_t capacity
    cdef Pages _pages
    cdef size_t _tail
    cdef size_t _open
    cdef size_t _head
    cdef size_t _wrap

    cdef Region seal(self) noexcept nogil
    cdef void release(self) noexcept nogil


cdef inline uint8_t* claim(Ring ring, size_t size) noexcept nogil:
    """Where up to `size` bytes can go, or NULL if there is no room now. Follow with commit()."""
    if ring._wrap:
        if ring._head + size + PADDING > ring._tail:
            return NULL
    elif ring._head + size > ring.capacity:
        if size + PADDING > ring._tail:
            return NULL
        ring._wrap = ring._head
        ring._head = 0
    return ring._pages.data + ring._head


cdef inline void commit(Ring ring, const uint8_t* end) noexcept nogil:
    ring._head = end - ring._pages.data
