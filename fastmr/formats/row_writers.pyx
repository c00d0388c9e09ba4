"""Write pairs as rows of CSV or as lines of JSON."""
cimport cython

from fastmr.core.buffer cimport append
from fastmr.core.files cimport WRITE_BYTES, OutputFile
from fastmr.core.streams cimport Sink
from fastmr.formats.field_text cimport cell_text, json_text
from fastmr.formats.shapes cimport RowMaker, fields_of

import csv
import re
from types import SimpleNamespace

from fastmr.core.errors import UnusableRecord, shown

# What a spreadsheet would evaluate. A negative number is only a number to it.
FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)(\s*[-=+@\uff0d\uff1d\uff0b\uff20]|[\t\r\n])")


cdef class RowWriter(Sink):
    cdef OutputFile _file
    cdef RowMaker _rows
    cdef str _errors

    def __init__(self, OutputFile file not None, keys, columns, errors):
        Sink.__init__(self, keys)
        self._file = file
        self._rows = RowMaker(columns)
        self._errors = errors

    @property
    def sink(self):
        return self

    @property
    def held_bytes(self):
        return self._file.pending.capacity

    def finish(self):
        self._file.finish()
        return self._file.counters()

    def suspend(self):
        self._file.suspend()

    def abandon(self):
        self._file.abandon()

    cdef int _write(self, bytes line) except -1:
        append(&self._file.pending, <const char*>line, len(line))
        if self._file.pending.size >= WRITE_BYTES:
            with nogil:
                self._file.flush()
        return 0


@cython.final
cdef class JsonLinesWriter(RowWriter):
    cdef int put_pair(self, object key, object value) except -1:
        alone = value if key is None else key if value is None else None
        if self._rows.columns is not None or type(alone) is not list:
            alone = self._rows.row(key, value)
        # For a lone surrogate, Python's escape is also JSON's.
        self._write((json_text(alone, self._errors) + "\n").encode("utf-8", "backslashreplace"))
        self.records += 1
        return 0


@cython.final
cdef class CsvWriter(RowWriter):
    """`options` is a CsvOutput. Without its `columns`, a part's first row fixes them if there is
    a header or that row has names. Otherwise fields are written as they come."""
    cdef object _line_of
    cdef str _line_end
    cdef str _encoding
    cdef bint _header
    cdef bint _escapes
    cdef dict _first_names

    def __init__(self, file, keys, options, encoding):
        RowWriter.__init__(self, file, keys, options.columns, options.errors)
        self._line_end = options.line_end
        self._encoding = encoding
        self._header = options.header
        self._escapes = options.escape_formulas
        # writerow() returns what write() does. It quotes CR and LF only if they end its lines.
        self._line_of = csv.writer(
            SimpleNamespace(write=str),
            delimiter=options.delimiter,
            lineterminator="\r\n",
            quoting=csv.QUOTE_ALL if options.quote_all else csv.QUOTE_MINIMAL,
        ).writerow
        if self._header and options.columns:
            self._write(self._line(options.columns))

    cdef int put_pair(self, object key, object value) except -1:
        cdef dict row
        if self._rows.columns is not None:
            self._write(self._line(self._rows.row(key, value).values()))
        elif self._first_names is not None:
            self._write(self._line(self._like_the_first(self._rows.row(key, value))))
        else:
            left, right = fields_of(key, value is None), fields_of(value, key is None)
            if not self._header and type(left) is tuple and type(right) is tuple:
                self._write(self._line(left + right))
            else:
                row = self._rows.row(key, value)
                self._write((self._line(row) if self._header else b"") + self._line(row.values()))
                self._first_names = dict.fromkeys(row) or None
        self.records += 1
        return 0

    cdef object _like_the_first(self, dict row):
        """With no header, nothing would show that another part's first row was different."""
        if row and not self._header and list(row) != list(self._first_names):
            raise UnusableRecord(
                f"the row {shown(row)} has other columns than {shown(list(self._first_names))} "
                "before it, or another order. Name them all with columns=")
        cdef dict filled = self._first_names | row
        if len(filled) > len(self._first_names):
            raise UnusableRecord(
                f"the row {shown(row)} has the column {list(filled)[len(self._first_names)]!r}, "
                "which its file's first row has not. Name them all with columns=")
        return filled.values()

    cdef bytes _line(self, object fields):
        cdef list cells = [self._cell(field) for field in fields]
        if not cells:
            return b""
        cdef str line = self._line_of(cells)
        try:
            return (line.removesuffix("\r\n") + self._line_end).encode(self._encoding, self._errors)
        except UnicodeEncodeError as error:
            raise UnusableRecord(
                f"{shown(cells)} cannot be written as {self._encoding} ({error.reason}). "
                "Give CsvOutput another encoding= or errors=") from None

    cdef str _cell(self, object field):
        cdef str text = field if type(field) is str else cell_text(field, self._errors)
        if self._escapes and FORMULA.match(text) and not _is_finite_number(field):
            return "'" + text
        return text


cdef bint _is_finite_number(object field) except -1:
    return hasattr(field, "as_integer_ratio") and field == field and abs(field) != float("inf")
