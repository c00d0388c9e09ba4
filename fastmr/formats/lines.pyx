# distutils: sources = csrc/scan.c csrc/utf8.c
"""Read a split of a text file as records.

The file is read in *chunks* of whole records, from `at` to `end`. Python mappers take one decoded
record at a time, and native ones take slices of the chunk.
"""
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_Decode
from libc.string cimport memchr, memcpy, memmove
from posix.unistd cimport close

from fastmr.core.buffer cimport append, release, reserve
from fastmr.core.control cimport Control
from fastmr.core.files cimport read_at
from fastmr.core.kernels cimport count_line_ends, is_utf8, new_str, scan_kernels, str_data
from fastmr.core.streams cimport END
from fastmr.core.values cimport utf8_from_str
from fastmr.formats.marks cimport start_marks

import os

from fastmr.core.errors import BadInput, locate
from fastmr.formats.boundaries import owned_range
from fastmr.settings import MAX_LINE

KERNELS = scan_kernels().decode("ascii")

cdef size_t READ_BYTES = 128 << 10


cdef class LineSource(Source):
    """An empty `delimiter` means LF, CR LF and CR. With no `encoding`, records are bytes."""

    def __cinit__(self):
        self._descriptor = -1

    def __init__(
        self, split, Control control not None, *,
        bytes delimiter, encoding, errors, size_t longest, bint keep_mark=False,
    ):
        self._split = split
        self._name = split.file.name
        self.control = control
        self.encoding = encoding and encoding.encode("ascii")
        self.errors = errors.encode()
        self.is_utf8 = encoding == "utf-8"
        self.longest = longest
        self._delimiter = delimiter
        self._delimiter_bytes = Slice(<const uint8_t*><const char*>delimiter, len(delimiter))
        for i, byte in enumerate(delimiter[:1] * 4 or b"\n\r\n\r"):
            self.marks.wanted[i] = byte

        self._descriptor = os.open(split.file.path, os.O_RDONLY)
        self._first, self._last = owned_range(self._descriptor, split, delimiter, longest)
        self._buffer_offset = self.position = self._first
        if self._first == 0 and self._last >= 3 and not keep_mark:
            self._after_mark = os.pread(self._descriptor, 3, 0) == b"\xef\xbb\xbf"
            self._buffer_offset = 3 * self._after_mark
        self.at = self.end = reserve(&self._buffer, 0)

    def __dealloc__(self):
        release(&self._buffer)
        release(&self._transcoded)
        if self._descriptor >= 0:
            close(self._descriptor)

    def close(self):
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    @property
    def bytes_read(self):
        return self._buffer_offset + (self.at - self._buffer.data) - self._first

    def place(self):
        return f"{self._name}, offset {self.position}"

    def fraction_left(self):
        return 1 - self.bytes_read / <double>max(1, self._last - self._first)

    def stop(self):
        cdef int64_t unread = self._first + self.bytes_read
        cdef int64_t start = unread - max(<size_t>1, self._delimiter_bytes.size)
        cdef int64_t split_end = self._split.start + self._split.length
        if not (self._split.divisible and 0 < start < split_end and unread < self._last):
            return None
        self._last = unread
        self.end = self.at
        self._buffer.size = self.at - self._buffer.data
        return start, split_end - start

    cdef bint in_last_chunk(self) noexcept nogil:
        return self._buffer_offset + (self.end - self._buffer.data) == self._last

    cdef int next_chunk(self, size_t least) except -1 nogil:
        """Make a new chunk from `at` on, of more than `least` bytes, or return 0 at the end."""
        cdef size_t size = 0, wanted, used = self.at - self._buffer.data
        cdef int64_t offset
        cdef int ascii = False
        self.control.check()
        self._buffer.size -= used
        self._buffer_offset += used
        memmove(self._buffer.data, self.at, self._buffer.size)
        while size <= least:
            self.at = self.end = self._buffer.data
            mark_position(self)
            if self._buffer.size > self.longest + self._delimiter_bytes.size + 1 and size == 0:
                if self._whole_records() == 0:
                    self.fail_too_long()
            offset = self._buffer_offset + self._buffer.size
            wanted = min(max(READ_BYTES, self._buffer.size // 2), <size_t>(self._last - offset))
            if <size_t>read_at(
                self._descriptor, self._name, reserve(&self._buffer, wanted), wanted, offset
            ) != wanted:
                with gil:
                    raise BadInput(f"{self._name} got shorter while the job ran")
            self._buffer.size += wanted
            if offset + <int64_t>wanted == self._last:
                size = self._buffer.size
                break
            size = self._whole_records()

        self.at = self._buffer.data
        self.end = self.at + size
        start_marks(&self.marks, self.at, self.end)
        if self.encoding is not None or self._delimiter_bytes.size == 0:
            self._line_ends = count_line_ends(self.at, size, &ascii)
        self.ascii = ascii and self.is_utf8
        self.trusted = self.encoding is None or (self.is_utf8 and (ascii or is_utf8(self.at, size)))
        return size != 0

    cdef size_t _whole_records(self) noexcept nogil:
        """How many of the buffer's bytes are records with their delimiters."""
        cdef const uint8_t* data = self._buffer.data
        cdef const uint8_t* found = data
        cdef Slice delimiter = self._delimiter_bytes
        cdef size_t size = self._buffer.size
        if delimiter.size == 0:
            if size and data[size - 1] == CR:  # An LF may follow it.
                size -= 1
            while size and data[size - 1] != LF and data[size - 1] != CR:
                size -= 1
            return size
        if delimiter.size == 1:
            while size and data[size - 1] != delimiter.data[0]:
                size -= 1
            return size
        # A longer delimiter may overlap itself, so it can only be found going forward.
        cdef const uint8_t* end = data + size
        size = 0
        while True:
            found = <const uint8_t*>memchr(found, delimiter.data[0], end - found)
            if found == NULL or found + delimiter.size > end:
                return size
            if memcmp(found, delimiter.data, delimiter.size):
                found += 1
            else:
                found += delimiter.size
                size = found - data

    cdef object next_record(self):
        cdef Slice line
        if not next_line(self, &line):
            return END
        return self.decode(line)

    cdef object decode(self, Slice text):
        """A slice of the chunk as str, or as bytes if there is no encoding."""
        if self.ascii and text.size > 1:
            decoded = new_str(text.size, 127)
            memcpy(str_data(decoded), text.data, text.size)
            return decoded
        if self.encoding is None:
            return PyBytes_FromStringAndSize(<const char*>text.data, text.size)
        try:
            return PyUnicode_Decode(<const char*>text.data, text.size, self.encoding, self.errors)
        except UnicodeDecodeError as error:
            offset = self._buffer_offset + (text.data - self._buffer.data) + error.start
            if offset == 0 and error.object[:2] in (b"\xff\xfe", b"\xfe\xff"):
                raise located(BadInput(
                    f"{self._name} starts, at offset 0, with the mark of UTF-16, an encoding "
                    "that fastmr does not read. Convert it to UTF-8, with iconv say. If it is not "
                    "UTF-16, use --encoding or encoding=, --errors or errors=, or --bytes"
                )) from None
            raise located(BadInput(
                f"{self._name} is not {self.encoding.decode()} text: "
                f"byte {error.object[error.start]:#04x} at offset {offset} ({error.reason}). "
                "Name its encoding with --encoding or encoding=, replace such bytes with "
                '--errors replace or errors="replace", or read bytes with --bytes or encoding=None'
            )) from None

    cdef int next_text(self, Slice* text) except -1 nogil:
        """Set `text` to one record or many, in UTF-8 (raw, if there is no encoding), or return 0.
        Line ends between the records are left in."""
        if self.at == self.end:
            if not self.next_chunk(0):
                return 0
            text[0] = Slice(self.at, self.end - self.at)
            if self.trusted and self._delimiter_bytes.size == 0 and text.size <= self.longest:
                self.records += self._line_ends + (text.data[text.size - 1] not in (LF, CR))
                self.at = self.end
                return 1
        next_line(self, text)
        return 1 if self.trusted else self._transcode(text)

    cdef int _transcode(self, Slice* text) except -1 with gil:
        cdef bytes encoded = utf8_from_str(self.decode(text[0]))
        self._transcoded.size = 0
        append(&self._transcoded, <const char*>encoded, len(encoded))
        text[0] = Slice(self._transcoded.data, self._transcoded.size)
        return 1

    cdef int fail_too_long(self) except -1 with gil:
        raise located(BadInput(
            f"the record at {self.place()} is longer than {self.longest} bytes. "
            f"If that is right, raise {MAX_LINE.name}"))


cdef object located(error):
    """The message has the place already."""
    locate(error, "")
    return error


cdef class KeyValueSource(LineSource):
    """Lines as (key, value), cut at the first `separator`, which is str or bytes as they are."""
    cdef object _separator

    def __init__(self, split, control, separator, **options):
        LineSource.__init__(self, split, control, **options)
        self._separator = separator
        self.keyed = True

    cdef object next_record(self):
        line = LineSource.next_record(self)
        if line is END:
            return END
        key, _, value = line.partition(self._separator)
        return key, value
