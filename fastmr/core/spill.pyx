# distutils: sources = csrc/crc32c.c
"""Write and read spill files. docs/spill-format.md describes them in full.

    file:   header | segment ... | index entry for each segment | footer
    block:  checksum | stored size | plain size | records, compressed unless the sizes are equal
"""
cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memmove
from posix.fcntl cimport O_CLOEXEC, O_RDONLY, open as open_descriptor
from posix.unistd cimport close

from fastmr.core.buffer cimport append, end_at, release, reserve
from fastmr.core.clock cimport now
from fastmr.core.control cimport Control
from fastmr.core.files cimport WRITE_BYTES, fail_with_errno, read_at
from fastmr.core.kernels cimport (
    MAX_RECORD_HEADER, Record, crc32c, get_record_padded, load32, put_record_padded, store32,
)
from fastmr.core.keys cimport KeyCodec
from fastmr.core.streams cimport RecordStream

import os
import struct

from fastmr.core.codec import CODEC_NAMES, codec_named
from fastmr.core.errors import DamagedData
from fastmr.core.runs import SPILL_FORMAT, Segment, Spill

cdef object FOOTER = struct.Struct("<II")  # The number of segments, and a checksum.

cdef enum:
    FILE_HEADER = 8
    BLOCK_HEADER = 12
    LONGEST_RAW_STREAK = 32


def checksum(bytes data not None):
    return crc32c(<const uint8_t*><const char*>data, len(data))


cdef bytes footer(bytes header, size_t segments):
    return FOOTER.pack(segments, checksum(header + (<object>segments).to_bytes(4, "little")))


cdef inline uint32_t entry_checksum(const IndexEntry* entry) noexcept nogil:
    return crc32c(<const uint8_t*>entry, sizeof(IndexEntry) - 4)


@cython.final
cdef class SpillWriter(Sink):
    """Put each segment's records and call end_segment(), then finish(). Use it in `with`, which
    removes the file unless it was finished."""

    def __init__(self, path, options, KeyCodec keys, Control control, kind=SPILL_FORMAT):
        Sink.__init__(self, keys)
        self._codec = codec_named(options.codec)
        self._only_if_it_pays = options.only_if_it_pays
        self._block_bytes = options.block_bytes
        self._file = OutputFile(path, control)
        self._header = kind.mark + bytes([kind.version, self._codec.number])
        append(&self._file.pending, <const char*>self._header, FILE_HEADER)
        self._entry.offset = FILE_HEADER
        self._begin_block()

    def __dealloc__(self):
        release(&self._index)
        release(&self._compressed)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._file is not None:
            self._file.abandon()
            os.unlink(self._file.path)

    def next_segment(self):
        self.end_segment()

    def suspend(self):
        """Hold no descriptor and little memory until there is more to write."""
        self._end_block()
        self._file.pending.size = self._block_start
        self._file.suspend()
        release(&self._compressed)
        self._begin_block()

    def finish(self):
        cdef size_t segments = self._index.size // sizeof(IndexEntry)
        cdef bytes ending = footer(self._header, segments)
        self._file.pending.size = self._block_start
        block_bytes = self._file.offset + self._block_start - FILE_HEADER
        if segments:
            append(&self._file.pending, self._index.data, self._index.size)
        append(&self._file.pending, <const char*>ending, len(ending))
        self._file.finish()
        file, self._file = self._file, None
        return Spill(file.path, file.offset, self.records, block_bytes)

    cdef int put_record(self, const Record* record) except -1 nogil:
        cdef Buffer* pending = &self._file.pending
        cdef size_t size = record.key_size + record.value_size
        if pending.size - self._block_start + size > self._block_bytes:
            self._end_block()
        end_at(pending, put_record_padded(reserve(pending, size + MAX_RECORD_HEADER), record))
        self.records += 1
        self.record_bytes += size
        self._key_bytes += record.key_size
        return 0

    cdef int end_segment(self) except -1 nogil:
        self._end_block()
        cdef uint64_t end = self._file.offset + self._block_start
        self._entry.size = end - self._entry.offset
        self._entry.records = self.records - self._entry.records_before
        self._entry.checksum = entry_checksum(&self._entry)
        append(&self._index, &self._entry, sizeof(IndexEntry))
        self._entry = IndexEntry(
            end, 0, 0, self.records, self._key_bytes, self.record_bytes - self._key_bytes, 0, 0)
        return 0

    cdef int _begin_block(self) except -1 nogil:
        self._block_start = self._file.pending.size
        end_at(&self._file.pending, reserve(&self._file.pending, BLOCK_HEADER) + BLOCK_HEADER)
        return 0

    cdef int _end_block(self) except -1 nogil:
        cdef Buffer* pending = &self._file.pending
        cdef uint8_t* block = pending.data + self._block_start
        cdef size_t plain = pending.size - self._block_start - BLOCK_HEADER, stored = plain
        if plain == 0:
            return 0
        if self._compress(plain):
            stored = self._compressed.size
            memcpy(block + BLOCK_HEADER, self._compressed.data, stored)
            end_at(pending, block + BLOCK_HEADER + stored)
        store32(block + 4, stored)
        store32(block + 8, plain)
        store32(block, crc32c(block + 4, stored + 8))
        self._entry.largest_block = max(self._entry.largest_block, plain)
        if pending.size >= WRITE_BYTES:
            self._file.flush()
        return self._begin_block()

    cdef bint _pays(self, size_t plain, double seconds) noexcept nogil:
        """Saving less than a third never does, and three quarters always. In between, a writer
        that `weighs_time` asks whether the disk would have been quicker. While the page cache
        takes its writes it is; once the system holds the writer back, it is not."""
        cdef size_t saved = plain - self._compressed.size
        if not self.weighs_time or 3 * saved < plain or 4 * saved >= 3 * plain:
            return 3 * saved >= plain
        return saved * self._file.seconds_writing >= seconds * self._file.offset

    cdef int _compress(self, size_t size) except -1 nogil:
        """Return whether to store the open block compressed. Where that does not pay, it is not
        even tried on the next blocks, for longer each time."""
        if self._raw_blocks_left:
            self._raw_blocks_left -= 1
            return 0
        self._compressed.size = 0
        cdef double started = now()
        cdef bint smaller = self._codec.compress(
            self._file.pending.data + self._block_start + BLOCK_HEADER, size, &self._compressed)
        if not self._only_if_it_pays:
            return smaller
        if smaller and self._pays(size, now() - started):
            self._raw_streak = 0
            return 1
        if size >= self._block_bytes // 2:  # The short end of a segment says little.
            self._raw_blocks_left = self._raw_streak
            self._raw_streak = min(2 * self._raw_streak + 1, <size_t>LONGEST_RAW_STREAK)
        return 0


cdef tuple read_ends(file, spill, kind):
    """The codec's name and the number of segments."""
    cdef bytes header = file.read(FILE_HEADER)
    cdef bytes ending = os.pread(file.fileno(), FOOTER.size, max(0, spill.size - FOOTER.size))
    if not kind.mark.startswith(header[:len(kind.mark)]):
        raise DamagedData(f"{spill.path} is not a {kind.name}")
    if len(header) != FILE_HEADER or len(ending) != FOOTER.size:
        raise damage(spill.path, "it is cut short")
    if header[6] != kind.version or header[7] >= len(CODEC_NAMES):
        raise DamagedData(
            f"{spill.path} is a {kind.name} of version {header[6]} and codec {header[7]}, but this "
            f"fastmr reads version {kind.version}. It is damaged, or from a later fastmr")
    segments = FOOTER.unpack(ending)[0]
    if ending != footer(header, segments):
        raise damage(spill.path, "it is cut short, or its footer has the wrong checksum")
    return CODEC_NAMES[header[7]], segments


def count_segments(spill, kind=SPILL_FORMAT):
    with open(spill.path, "rb", buffering=0) as file:
        return read_ends(file, spill, kind)[1]


def read_segment(spill, number, kind=SPILL_FORMAT):
    """Look a segment up in a spill's index."""
    cdef IndexEntry entry
    cdef bytes found
    with open(spill.path, "rb", buffering=0) as file:
        codec, segments = read_ends(file, spill, kind)
        if not 0 <= number < segments <= spill.size // sizeof(IndexEntry):
            raise damage(spill.path, f"it has no segment {number}")
        offset = max(0, spill.size - FOOTER.size - (segments - number) * sizeof(IndexEntry))
        found = os.pread(file.fileno(), sizeof(IndexEntry), offset).ljust(sizeof(IndexEntry))
    memcpy(&entry, <const char*>found, sizeof(IndexEntry))
    if entry.checksum != entry_checksum(&entry):
        raise damage(spill.path, "its index has the wrong checksum")
    return Segment(
        spill.path, codec, entry.offset, entry.size, entry.records,
        entry.records_before, entry.key_bytes_before, entry.value_bytes_before,
        entry.largest_block)


cdef object damage(path, what):
    return DamagedData(f"the file {path} is damaged: {what}")


@cython.final
cdef class SegmentReader(RecordStream):
    """The records of a segment. It reads `read_bytes` at a time, or a whole block if that is more.

    The file is open only during a read. That costs a few microseconds a block, and in return a
    merge of any width holds one descriptor.
    """
    cdef object _path
    cdef bytes _encoded_path
    cdef const char* _c_path
    cdef Codec _codec
    cdef Control _control
    cdef size_t _read_bytes
    cdef size_t _largest_block
    cdef int64_t _offset
    cdef uint64_t _bytes_left
    cdef uint64_t _records_left
    cdef Buffer _stored
    cdef size_t _used
    cdef Buffer _plain
    cdef const uint8_t* _at
    cdef const uint8_t* _end

    def __init__(self, segment, size_t read_bytes, Control control not None):
        self._path = segment.path
        self._encoded_path = os.fsencode(segment.path)
        self._c_path = self._encoded_path
        self._codec = codec_named(segment.codec)
        self._control = control
        self._read_bytes = read_bytes
        self._largest_block = segment.largest_block
        self._offset = segment.offset
        self._bytes_left = segment.size
        self._records_left = segment.records

    def __dealloc__(self):
        release(&self._stored)
        release(&self._plain)

    cdef int advance(self) except -1 nogil:
        if self._at == self._end and not self._next_block():
            return 0
        cdef size_t room = self._end - self._at
        self._at = get_record_padded(self._at, &self.current)
        if self.current.key_size > room or self.current.value_size > room or self._at > self._end:
            self._fail("a record runs past its block")
        self.fragile = self._at == self._end
        self._records_left -= 1
        return 1

    cdef int _next_block(self) except -1 nogil:
        if self._used == self._stored.size and self._bytes_left == 0:
            if self._records_left:
                self._fail("a segment has the wrong number of records")
            release(&self._stored)
            release(&self._plain)
            self._used = 0
            return 0
        self._control.check()
        self._fill(BLOCK_HEADER)
        cdef size_t stored = load32(self._stored.data + self._used + 4)
        cdef size_t plain = load32(self._stored.data + self._used + 8)
        if not 0 < stored <= plain <= min(self._largest_block, 256 * stored):
            self._fail("a block has impossible sizes")
        self._fill(BLOCK_HEADER + stored)
        cdef const uint8_t* block = self._stored.data + self._used
        if load32(block) != crc32c(block + 4, stored + 8):
            self._fail("a block has the wrong checksum")
        self._used += BLOCK_HEADER + stored
        self._at = block + BLOCK_HEADER
        if stored != plain:
            if not self._codec.expand(
                self._at, stored, reserve(&self._plain, plain), plain
            ):
                self._fail("a block does not expand to its size")
            self._at = self._plain.data
        self._end = self._at + plain
        return 1

    cdef int _fill(self, size_t needed) except -1 nogil:
        """Have `needed` unused bytes at hand."""
        cdef size_t kept = self._stored.size - self._used
        if kept >= needed:
            return 0
        cdef size_t size = min(self._bytes_left, max(needed, self._read_bytes) - kept)
        if kept:
            memmove(self._stored.data, self._stored.data + self._used, kept)
        self._stored.size = kept
        self._used = 0
        cdef uint8_t* to = reserve(&self._stored, size)
        cdef int descriptor = open_descriptor(self._c_path, O_RDONLY | O_CLOEXEC)
        if descriptor < 0:
            fail_with_errno(self._path)
        try:
            size = read_at(descriptor, self._path, to, size, self._offset)
        finally:
            close(descriptor)
        if kept + size < needed:
            self._fail("it is cut short")
        self._stored.size += size
        self._offset += size
        self._bytes_left -= size
        return 0

    cdef int _fail(self, const char* what) except -1 with gil:
        self._at = self._end
        raise damage(self._path, f"{what.decode('ascii')}, before offset {self._offset}")
