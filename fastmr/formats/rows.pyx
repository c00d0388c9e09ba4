# distutils: sources = csrc/scan.c
"""Cut a split of delimited text into rows and fields, with RFC 4180's quoting.

A quote is special only at the start of a field. Empty rows are passed over.
"""
from fastmr.core.buffer cimport release, reserve
from fastmr.core.kernels cimport SCAN_BYTES
from fastmr.core.streams cimport END
from fastmr.formats.lines cimport CR, LF, mark_position
from fastmr.formats.marks cimport next_mark

from fastmr.core.errors import BadRecord, locate
from fastmr.formats.named_rows import named_row
from fastmr.formats.row_ends import NEVER_CLOSED
from fastmr.settings import MAX_FIELD

cdef enum:
    QUOTE = 34
    MOST_FIELDS = 1 << 20


cdef class RowSource(LineSource):
    """Rows before `data_start` are passed over. Unless `expected_width` is 0, every row must have
    that many fields. With `keys`, rows are dicts."""

    def __init__(self, split, control, *, dialect, size_t longest_field, **options):
        LineSource.__init__(self, split, control, **options)
        self._longest_field = longest_field
        self._dialect = dialect
        self._separator = ord(dialect.delimiter)
        self._quoted = dialect.quoted
        self.marks.wanted[2] = self._separator
        self.marks.wanted[3] = QUOTE if self._quoted else self._separator
        self.fields = <Slice*>reserve(&self._fields, 64 * sizeof(Slice))

    def __dealloc__(self):
        release(&self._fields)

    def skip(self, rows):
        """Pass over a number of rows, empty ones included."""
        while rows and self._any_row():
            rows -= 1

    def cells(self):
        """The last row as bytes."""
        return [self.fields[i].data[:self.fields[i].size] for i in range(self.width)]

    def next_cells(self):
        return self.cells() if self.next_row() else None

    cdef object next_record(self):
        while self.next_row():
            try:
                row = self.decoded_row()
            except BadRecord as error:
                self.discard(error)
            else:
                return row if self.keys is None else named_row(self.keys, row)
        return END

    cdef list decoded_row(self):
        return [self.decode(self.fields[i]) for i in range(self.width)]

    cdef int next_row(self) except -1 nogil:
        """Set `fields` and `width` to the next row's, or return 0."""
        while self._any_row():
            if self.position < self.data_start or (not self._fault and self._is_blank()):
                continue
            if not self._fault and self.expected_width in (self.width, 0):
                self.records += 1
                return 1
            self._reject_row()
        return 0

    cdef int _reject_row(self) except -1 with gil:
        column = self._faulty_column + 1
        if self._fault == TEXT_AFTER_QUOTE:
            message = (
                f"column {column} goes on after its closing quote. Check --delimiter or, if quotes "
                "are ordinary characters in this file, use --no-quotes or quotes=False")
        elif self._fault == LONG_FIELD:
            message = (
                f"column {column} is longer than {self._longest_field} bytes. "
                f"If that is right, raise {MAX_FIELD.name}")
        elif self._fault == MANY_FIELDS:
            message = f"this row has more than {MOST_FIELDS} fields. Check --delimiter"
        else:
            message = self._dialect.ragged_row(self.width, self.expected_width)
        return self.reject(self.placed(BadRecord, message))

    cdef int _any_row(self) except -1 nogil:
        """Rows that are too long or never closed are rejected here."""
        cdef const uint8_t* start
        while self.at != self.end or self.next_chunk(0):
            mark_position(self)
            start = self.at
            if not self._cut_row():
                if self.in_last_chunk():
                    self._unclosed_row()
                else:
                    self.next_chunk(2 * (self.end - self.at))
            elif self._row_bytes <= self.longest:
                return 1
            elif start + self._row_bytes == self.end:
                self.at = start
                self.pass_over_record()
            else:
                self.reject_too_long()
        return 0

    cdef int _unclosed_row(self) except -1 with gil:
        if not self.is_growing():
            if not self.end_of_record():
                return self.pass_over_record()
            self.reject(self.placed(BadRecord, NEVER_CLOSED))
        self.at = self.end
        return 0

    cdef PlainRows plain_rows(self, size_t most) noexcept nogil:
        """Look at the rows after the one that next_row() gave. They are taken by pass_rows()."""
        cdef const uint8_t* base = self.marks.base
        cdef const uint32_t* marks = self.marks.offsets + self.marks.taken - 1
        cdef size_t column, width = self.width
        cdef uint8_t wrong, separator = self._separator
        cdef PlainRows rows = PlainRows(base, marks, width, 0)
        if self.marks.taken < 2 or base + marks[0] + 1 != self.at:
            return rows
        if min(self.longest, self._longest_field) < SCAN_BYTES:
            return rows
        cdef bint crlf = base[(marks - 1)[0]] == CR and (marks - 1)[0] + 1 == marks[0]
        rows.stride += crlf
        most = min(most, (self.marks.count - self.marks.taken) // rows.stride)
        while rows.count < most:
            wrong = base[marks[rows.stride]] ^ LF
            for column in range(1, width):
                wrong |= base[marks[column]] ^ separator
            if crlf:
                wrong |= base[marks[width]] != CR or marks[width] + 1 != marks[width + 1]
            # A row that starts with a space or an empty field may be blank.
            if wrong or base[marks[0] + 1] == 32 or marks[0] + 1 == marks[1]:
                break
            marks += rows.stride
            rows.count += 1
        return rows

    cdef void pass_rows(self, const PlainRows* rows, size_t count) noexcept nogil:
        if count:
            self.marks.taken += count * rows.stride
            self.at = rows.base + rows.marks[count * rows.stride] + 1
            self.records += count

    cdef int _cut_row(self) except -1 nogil:
        """Return 0, with `at` unmoved, if the chunk ends inside quotes."""
        cdef const uint8_t* start = self.at
        cdef const uint8_t* end = self.end
        cdef const uint8_t* stop
        cdef size_t width = 0
        self._has_doubled_quotes = False
        self._fault = NO_FAULT
        while True:
            if (width + 1) * sizeof(Slice) > self._fields.capacity:
                if width < MOST_FIELDS:
                    self.fields = <Slice*>reserve(&self._fields, 2 * self._fields.capacity)
                else:
                    self._fault, width = MANY_FIELDS, 0
            stop = next_mark(&self.marks)
            self.fields[width] = Slice(start, stop - start)
            if stop != end and stop[0] == QUOTE:
                if stop == start:
                    stop = self._closing_quote()
                    if stop == end:
                        return 0
                    self.fields[width] = Slice(start + 1, stop - start - 1)
                    start, stop = stop + 1, next_mark(&self.marks)
                    if stop != start:
                        if not self._fault:
                            self._fault, self._faulty_column = TEXT_AFTER_QUOTE, width
                        while stop != end and stop[0] == QUOTE:
                            stop = next_mark(&self.marks)
                else:
                    while stop != end and stop[0] == QUOTE:
                        stop = next_mark(&self.marks)
                    self.fields[width].size = stop - start
            width += 1
            if stop == end or stop[0] != self._separator:
                break
            start = stop + 1

        self.width = width
        self._row_bytes = stop - self.at
        if self._row_bytes > min(self._longest_field, <size_t>MOST_FIELDS - 1):
            self._check_fields()
        if self._has_doubled_quotes and not self._fault:
            self._undouble_quotes()
        if stop + 1 < end and stop[0] == CR and stop[1] == LF:
            stop = next_mark(&self.marks)
        self.at = stop + (stop != end)
        return 1

    cdef void _check_fields(self) noexcept nogil:
        cdef size_t i
        if self.width > MOST_FIELDS:
            self._fault = MANY_FIELDS
        for i in range(self.width):
            if self.fields[i].size > self._longest_field and not self._fault:
                self._fault, self._faulty_column = LONG_FIELD, i

    cdef const uint8_t* _closing_quote(self) noexcept nogil:
        cdef const uint8_t* stop
        while True:
            stop = next_mark(&self.marks)
            if stop == self.end:
                return stop
            if stop[0] == QUOTE:
                if stop + 1 == self.end or stop[1] != QUOTE:
                    return stop
                next_mark(&self.marks)
                self._has_doubled_quotes = True

    cdef void _undouble_quotes(self) noexcept nogil:
        """Shorten the quoted fields where they lie."""
        cdef size_t i, read, written
        cdef uint8_t* data
        for i in range(self.width):
            data = <uint8_t*>self.fields[i].data
            if data == self.at or (data - 1)[0] != QUOTE:
                continue
            read = written = 0
            while read < self.fields[i].size:
                data[written] = data[read]
                read += 1 + (data[written] == QUOTE)
                written += 1
            self.fields[i].size = written

    cdef bint _is_blank(self) noexcept nogil:
        """Spreadsheets save an empty row as bare delimiters. Writers quote a lone empty field to
        tell it from an empty row."""
        cdef size_t i, j
        if self.width == 1 and self.has_one_column and self._row_bytes > self.fields[0].size:
            return False
        for i in range(self.width):
            for j in range(self.fields[i].size):
                if self.fields[i].data[j] != 32:
                    return False
        return True

    cdef object placed(self, object kind, object message):
        error = kind(f"{self.place()}: {message}")
        locate(error, "")
        return error
