from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp

from fastmr.core.buffer cimport Buffer, Slice
from fastmr.core.streams cimport Source
from fastmr.formats.marks cimport Marks, next_mark


cdef enum:
    LF = 10
    CR = 13


cdef class LineSource(Source):
    cdef object encoding
    cdef object errors
    cdef bint is_utf8
    cdef bint trusted  # The chunk's bytes need no decoding: they are valid UTF-8, or wanted raw.
    cdef bint ascii
    cdef const uint8_t* at
    cdef const uint8_t* end
    cdef Marks marks
    cdef size_t longest

    cdef object _split
    cdef object _name
    cdef bint _after_mark
    cdef int _descriptor
    cdef bytes _delimiter
    cdef Slice _delimiter_bytes
    cdef Buffer _buffer
    cdef Buffer _transcoded
    cdef int64_t _buffer_offset
    cdef int64_t _first
    cdef int64_t _last
    cdef size_t _line_ends

    cdef int next_chunk(self, size_t least) except -1 nogil
    cdef int next_text(self, Slice* text) except -1 nogil
    cdef bint in_last_chunk(self) noexcept nogil
    cdef object decode(self, Slice text)
    cdef int fail_too_long(self) except -1 with gil

    cdef size_t _whole_records(self) noexcept nogil
    cdef int _transcode(self, Slice* text) except -1 with gil


cdef inline void mark_position(LineSource source) noexcept nogil:
    """The first record is at 0 even if a byte-order mark precedes it."""
    source.position = source._buffer_offset + (source.at - source._buffer.data)
    if source.position == 3 and source._after_mark:
        source.position = 0


cdef inline int next_line(LineSource source, Slice* line) except -1 nogil:
    """Set `line` to the next record without its delimiter, or return 0."""
    if source.at == source.end and not source.next_chunk(0):
        return 0
    mark_position(source)
    cdef const uint8_t* start = source.at
    cdef const uint8_t* stop = next_mark(&source.marks)
    cdef size_t skip = source._delimiter_bytes.size
    if skip == 0:
        skip = 1
        if stop[0] == CR and stop + 1 < source.end and stop[1] == LF:
            next_mark(&source.marks)
            skip = 2
    elif skip > 1:
        while stop != source.end and (
            stop < start or stop + skip > source.end
            or memcmp(stop, source._delimiter_bytes.data, skip)
        ):
            stop = next_mark(&source.marks)
    source.at = stop if stop == source.end else stop + skip
    source.records += 1
    line[0] = Slice(start, stop - start)
    if line.size > source.longest:
        source.fail_too_long()
    return 1
