"""Block compression for spills, by the lz4 and python-snappy packages."""
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.string cimport memcpy
from posix.dlfcn cimport RTLD_NOW, dlopen, dlsym

from fastmr.core.buffer cimport append, reserve

import os
from functools import cache

ctypedef int (*compress_function)(const char*, char*, int, int, int) noexcept nogil
ctypedef int (*expand_function)(const char*, char*, int, int) noexcept nogil

# Spills are read once and deleted, so a little of LZ4's ratio is given up for speed.
cdef int ACCELERATION = 4

# A spill's header names its codec by its place here.
CODEC_NAMES = ("none", "lz4", "snappy")


cdef class Codec:
    """Compresses nothing."""

    cdef int compress(self, const uint8_t* data, size_t size, Buffer* out) except -1 nogil:
        """Append the compressed form to `out` and return 1, or return 0 if it is no smaller."""
        return 0

    cdef int expand(
        self, const uint8_t* data, size_t size, uint8_t* to, size_t expanded
    ) except -1 nogil:
        """Return whether `data` expanded to exactly `expanded` bytes."""
        return 0


cdef class PackageCodec(Codec):
    """Calls a package's Python functions, which takes the GIL twice a block."""
    cdef object _compress
    cdef object _expand
    cdef object _error

    def __init__(self, number, compress, expand, error):
        self.number = number
        self._compress = compress
        self._expand = expand
        self._error = error

    cdef int compress(self, const uint8_t* data, size_t size, Buffer* out) except -1 nogil:
        with gil:
            packed = <bytes?>self._compress(PyBytes_FromStringAndSize(<const char*>data, size))
            append(out, <const char*>packed, len(packed))
        return out.size < size

    cdef int expand(
        self, const uint8_t* data, size_t size, uint8_t* to, size_t expanded
    ) except -1 nogil:
        with gil:
            try:
                packed = PyBytes_FromStringAndSize(<const char*>data, size)
                plain = <bytes?>self._expand(packed, expanded)
            except self._error:
                return 0
            if <size_t>len(plain) != expanded:
                return 0
            memcpy(to, <const char*>plain, expanded)
        return 1


cdef class Lz4Codec(Codec):
    """Calls the C library inside the lz4 package, with no GIL and no copy. Beside a busy Python
    mapper, waiting for the GIL would cost many times what compressing does."""
    cdef compress_function _compress
    cdef expand_function _expand

    cdef int compress(self, const uint8_t* data, size_t size, Buffer* out) except -1 nogil:
        if size >= 1 << 30:
            return 0
        cdef size_t room = size + size // 255 + 16  # With less, LZ4 takes a slower path.
        cdef char* to = <char*>reserve(out, room)
        out.size += self._compress(<const char*>data, to, size, room, ACCELERATION)
        return 0 < out.size < size

    cdef int expand(
        self, const uint8_t* data, size_t size, uint8_t* to, size_t expanded
    ) except -1 nogil:
        return self._expand(<const char*>data, <char*>to, size, expanded) == <long>expanded


def _lz4(number):
    from lz4 import block

    cdef Lz4Codec codec = Lz4Codec()
    cdef void* library = dlopen(os.fsencode(block._block.__file__), RTLD_NOW)
    codec.number = number
    if library != NULL:
        codec._compress = <compress_function>dlsym(library, "LZ4_compress_fast")
        codec._expand = <expand_function>dlsym(library, "LZ4_decompress_safe")
    if codec._compress != NULL and codec._expand != NULL:
        return codec
    # The package does not promise to export its library.
    return PackageCodec(
        number,
        lambda data: block.compress(data, "fast", acceleration=ACCELERATION, store_size=False),
        block.decompress,
        block.LZ4BlockError,
    )


def _snappy(number):
    import snappy

    return PackageCodec(
        number, snappy.compress, lambda data, _: snappy.uncompress(data), snappy.UncompressError)


def _load(name):
    number = CODEC_NAMES.index(name)
    return Codec() if name == "none" else _lz4(number) if name == "lz4" else _snappy(number)


codec_named = cache(_load)
