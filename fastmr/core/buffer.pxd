from libc.stdint cimport uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from fastmr.core.kernels cimport copy_padded, put_varint


cdef struct Slice:
    const uint8_t* data
    size_t size


# All zeros is a valid empty Buffer. Its owner calls release().
cdef struct Buffer:
    uint8_t* data
    size_t size
    size_t capacity


cdef class Pages:
    cdef uint8_t* data
    cdef readonly size_t size


cdef int grow(Buffer* buffer, size_t extra) except -1 nogil


cdef inline uint8_t* reserve(Buffer* buffer, size_t extra) except NULL nogil:
    """Make room for `extra` more bytes, and return where they go."""
    if buffer.size + extra >= buffer.capacity:
        grow(buffer, extra)
    return buffer.data + buffer.size


cdef inline void end_at(Buffer* buffer, const uint8_t* end) noexcept nogil:
    buffer.size = end - buffer.data


cdef inline int append(Buffer* buffer, const void* data, size_t size) except -1 nogil:
    memcpy(reserve(buffer, size), data, size)
    buffer.size += size
    return 0


cdef inline int append_padded(Buffer* buffer, const uint8_t* data, size_t size) except -1 nogil:
    """Faster than append(), for bytes that lie in one of our own buffers."""
    copy_padded(reserve(buffer, size), data, size)
    buffer.size += size
    return 0


cdef inline int append_byte(Buffer* buffer, uint8_t byte) except -1 nogil:
    cdef uint8_t* to = reserve(buffer, 1)
    buffer.size += 1
    to[0] = byte
    return 0


cdef inline int append_counted(Buffer* buffer, uint8_t tag, size_t count) except -1 nogil:
    cdef uint8_t* to = reserve(buffer, 11)
    to[0] = tag
    end_at(buffer, put_varint(to + 1, count))
    return 0


cdef inline void release(Buffer* buffer) noexcept nogil:
    free(buffer.data)
    buffer[0] = Buffer(NULL, 0, 0)
