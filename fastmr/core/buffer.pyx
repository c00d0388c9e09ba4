"""Memory for records: a Buffer grows, and Pages are large and fixed.

Both end in PADDING spare bytes, which the kernels whose names end in _padded rely on.
"""
from libc.stdlib cimport realloc
from posix.mman cimport MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap

from fastmr.core.kernels cimport PADDING

cdef extern from * nogil:
    """
    #ifdef MADV_HUGEPAGE
    #define ask_for_huge_pages(data, size) madvise(data, size, MADV_HUGEPAGE)
    #else
    #define ask_for_huge_pages(data, size)
    #endif
    """
    void ask_for_huge_pages(void* data, size_t size)


cdef int grow(Buffer* buffer, size_t extra) except -1 nogil:
    cdef size_t capacity = max(buffer.size + extra + 64, buffer.capacity + buffer.capacity // 2)
    cdef void* data = realloc(buffer.data, capacity + PADDING)
    if data == NULL:
        with gil:
            raise MemoryError(f"could not allocate {capacity} bytes")
    buffer.data = <uint8_t*>data
    buffer.capacity = capacity
    return 0


cdef class Pages:
    """Zeroed memory that is resident only once touched, and goes back to the system when dropped.

    Sorting and hashing jump all over it, so it asks for huge pages.
    """

    def __cinit__(self, size_t size):
        cdef void* data = mmap(
            NULL, size + PADDING, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)
        if data == MAP_FAILED:
            raise MemoryError(f"could not allocate {size} bytes")
        ask_for_huge_pages(data, size)
        self.data = <uint8_t*>data
        self.size = size

    def __dealloc__(self):
        if self.data != NULL:
            with nogil:
                munmap(self.data, self.size + PADDING)
