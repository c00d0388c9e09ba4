cimport cython
from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t

from fastmr.core.buffer cimport Buffer, end_at, reserve
from fastmr.core.values cimport Cursor


@cython.final
cdef class Writable:
    cdef readonly str name
    cdef readonly bint is_exact
    cdef int _kind
    cdef bytes _encoding
    cdef bytes _errors
    cdef bint _utf8

    cdef object read(self, const uint8_t* data, size_t size)
    cdef int write(self, object value, Buffer* out) except -1

    cdef object _take(self, int kind, Cursor* cursor, int depth)
    cdef object _take_text(self, Cursor* cursor)
    cdef object _take_map(self, Cursor* cursor, int depth)


cdef inline uint64_t load_big(const uint8_t* at, int size) noexcept nogil:
    cdef uint64_t number = 0
    cdef int i
    for i in range(size):
        number = number << 8 | at[i]
    return number


cdef inline void store_big(uint8_t* at, uint64_t number, int size) noexcept nogil:
    cdef int i
    for i in range(size):
        at[i] = <uint8_t>(number >> 8 * (size - 1 - i))


cdef inline int append_big(Buffer* out, uint64_t number, int size) except -1 nogil:
    store_big(reserve(out, size), number, size)
    out.size += size
    return 0


# Hadoop's vint: -112 to 127 as one byte. Otherwise a byte for the sign and the size, and then the
# number, inverted if it is negative.

cdef inline int vint_size(int8_t first) noexcept nogil:
    return 1 if first >= -112 else -111 - first if first >= -120 else -119 - first


cdef inline bint get_vint(Cursor* cursor, int64_t* number) noexcept nogil:
    """Return false if the bytes end first."""
    if cursor.at == cursor.end:
        return False
    cdef int8_t first = <int8_t>cursor.at[0]
    cdef int size = vint_size(first)
    if size > cursor.end - cursor.at:
        return False
    number[0] = first if size == 1 else <int64_t>load_big(cursor.at + 1, size - 1)
    if first < -120:
        number[0] = ~number[0]
    cursor.at += size
    return True


cdef inline int append_vint(Buffer* out, int64_t number) except -1 nogil:
    cdef uint8_t* to = reserve(out, 9)
    cdef uint64_t magnitude = ~number if number < 0 else number
    cdef int size = 0
    if -112 <= number <= 127:
        to[0] = <uint8_t>number
    else:
        while size < 8 and magnitude >> 8 * size:
            size += 1
        to[0] = <uint8_t>((-120 if number < 0 else -112) - size)
        store_big(to + 1, magnitude, size)
    end_at(out, to + 1 + size)
    return 0
