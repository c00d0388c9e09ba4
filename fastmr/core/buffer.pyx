"""Memory for records: a Buffer grows, and Pages are large and fixed.

Both end in PADDING spare bytes, which the kernels whose names end in _padded rely on.
"""
from libc.stdlib cimport realloc

from fastmr.core.kernels cimport PADDING

cdef extern from * nogil:
    """
    #include <stdlib.h>
    #include <sys/mman.h>

    #ifdef FM_SANITIZED  /* AddressSanitizer guards the heap, but not mappings. */
    #define map_pages(size) calloc(size, 1)
    #define unmap_pages(data, size) free(data)
    #else
    static void *map_pages(size_t size) {
        void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        if (data == MAP_FAILED) return NULL;
    #ifdef MADV_HUGEPAGE
        madvise(data, size, MADV_HUGEPAGE);
    #endif
        return data;
    }
    #define unmap_pages munmap
    #endif
    """
    void* map_pages(size_t size)
    void unmap_pages(void* data, size_t size)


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
        cdef void* data = map_pages(size + PADDING)
        if data == NULL:
            raise MemoryError(f"could not allocate {size} bytes")
        self.data = <uint8_t*>data
        self.size = size

    def __dealloc__(self):
        if self.data != NULL:
            with nogil:
                unmap_pages(self.data, self.size + PADDING)
