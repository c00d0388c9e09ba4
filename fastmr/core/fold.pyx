"""Sum, count, mean, minimum and maximum, as reducer or as combiner.

A Fold has one column, or several for values that are tuples. Floats and 64-bit integers are
folded here as cells, without the GIL. At the first value or result that is anything else, the rest
of that group goes to fold_objects.py, which follows the same rules.

A combiner's output must be fit to fold again. For a lone sum, minimum or maximum that is the
result itself. Otherwise it is a *partial*: V_PARTIAL, then a tuple of each column's value and
count. A count of 0 stands for a missing value, and a column with no other gives None.
"""
cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.string cimport memset

from fastmr.core.buffer cimport append_byte, append_counted, append_padded, end_at, release, reserve
from fastmr.core.cells cimport append_cells, cell_value, get_cell, put_cell, real_cell, whole_cell
from fastmr.core.groups cimport next_group, next_value
from fastmr.core.kernels cimport Record, get_varint_padded
from fastmr.core.keys cimport KeyCodec
from fastmr.core.streams cimport RecordStream
from fastmr.core.values cimport V_PARTIAL, V_TUPLE, put_whole

from fastmr.core.errors import locate, shown
from fastmr.core.fold_objects import KINDS, ObjectFold, addend


cdef inline int lift_number(uint8_t kind, object value, Cell* cell) except -1:
    cdef int overflow
    if kind == COUNT:
        cell[0] = whole_cell(0)
        return 1
    if kind <= MEAN and type(value) is not int and type(value) is not float:
        value = addend(KINDS[kind], value)
    if type(value) is int:
        cell[0] = whole_cell(PyLong_AsLongLongAndOverflow(value, &overflow))
        return not overflow
    if type(value) is float:
        cell[0] = real_cell(value)
        return 1
    return 0


cdef inline bint lacks_values(const Cell* cells, size_t width) noexcept nogil:
    cdef size_t i
    for i in range(width):
        if cells[i].state < ONE_VALUE:
            return True
    return False


@cython.final
cdef class Fold(Reduction):
    """`names` come from fold_objects.KINDS. With `final` it gives results, otherwise partials."""

    def __init__(self, names, KeyCodec keys not None, *, bint final):
        if not 0 < len(names) <= MAX_WIDTH:
            raise ValueError(f"a fold has from 1 to {MAX_WIDTH} columns")
        self._names = tuple(names)
        self.width = len(names)
        for column, name in enumerate(names):
            self.kinds[column] = KINDS.index(name)
        self._final = final
        self.counted = self.width > 1 or self.kinds[0] in (COUNT, MEAN)
        self._groups = Groups(keys)

    def __dealloc__(self):
        release(&self._value)

    cdef int lift(self, object value, Cell* cells) except -1:
        """Turn a mapper's value into cells, or return 0. Raises if it can never be folded."""
        cdef size_t i
        if self.width == 1:
            return lift_number(self.kinds[0], value, cells)
        if type(value) is not tuple or <size_t>len(<tuple>value) != self.width:
            return 0
        for i in range(self.width):
            if not lift_number(self.kinds[i], (<tuple>value)[i], cells + i):
                return 0
        return 1

    cdef int append_partial(self, Buffer* out, const Cell* cells) except -1 nogil:
        cdef size_t i
        if not self.counted:
            return append_cells(out, cells, 1)
        append_byte(out, V_PARTIAL)
        append_counted(out, V_TUPLE, 2 * self.width)
        for i in range(self.width):
            end_at(out, put_whole(
                put_cell(reserve(out, 18), cells + i), cells[i].state // ONE_VALUE))
        return 0

    cdef int reduce(self, RecordStream stream, Sink sink) except -1 nogil:
        with gil:
            self._groups.begin(stream)
        while next_group(self._groups):
            self._fold_group(sink)
        self.groups, self.records = self._groups.count, self._groups.records
        return 0

    cdef int _fold_group(self, Sink sink) except -1 nogil:
        cdef Cell totals[MAX_WIDTH]
        cdef Cell cells[MAX_WIDTH]
        cdef bint native = True
        totals[0] = whole_cell(0)
        totals[0].state = 0
        if self.width > 1:
            memset(totals, 0, self.width * sizeof(Cell))
        self._value.size = 0
        if self._groups.notes.size:
            append_padded(&self._value, self._groups.notes.data, self._groups.notes.size)
        while native and next_value(self._groups):
            native = self._read(self._groups.value, cells) and fold_cells(self, totals, cells)

        if not native or lacks_values(totals, self.width):
            self._fold_objects(totals, not native)
        elif not self._final:
            self.append_partial(&self._value, totals)
        elif not self.counted or self._finish(totals):
            append_cells(&self._value, totals, self.width)
        else:
            self._fold_objects(totals, False)
        cdef Record record = Record(
            self._groups.key.data, self._groups.key.size, self._value.data, self._value.size)
        return sink.put_record(&record)

    cdef bint _read(self, Slice value, Cell* cells) noexcept nogil:
        """Read a mapper's value or a partial as cells, or return false."""
        cdef const uint8_t* at = value.data
        cdef bint partial = value.size and at[0] == V_PARTIAL
        cdef size_t i, fields
        cdef Cell count = whole_cell(0)
        if self.width == 1 and not partial:
            if self.kinds[0] != COUNT:
                return value.size and get_cell(at, cells) != NULL
            cells[0] = whole_cell(0)
            return True
        at += partial
        if not value.size or at[0] != V_TUPLE:
            return False
        at = get_varint_padded(at + 1, &fields)
        if fields != self.width << partial:
            return False
        for i in range(self.width):
            at = get_cell(at, cells + i)
            if at == NULL:
                return False
            if partial:
                at = get_cell(at, &count)
                if at == NULL:
                    return False
                cells[i].state = cells[i].state & IS_REAL | count.number.whole * ONE_VALUE
        return True

    cdef bint _finish(self, Cell* cells) noexcept nogil:
        """Turn totals into results, or return false, with no change, if a mean could be inexact."""
        cdef size_t i
        cdef double total
        for i in range(self.width):
            if self.kinds[i] == MEAN and not as_real(cells + i, &total):
                return False
        for i in range(self.width):
            if self.kinds[i] == COUNT:
                cells[i] = whole_cell(cells[i].state // ONE_VALUE)
            elif self.kinds[i] == MEAN:
                as_real(cells + i, &total)
                cells[i] = real_cell(total / <double>(cells[i].state // ONE_VALUE))
        return True

    cdef int _fold_objects(self, const Cell* so_far, bint more) except -1 with gil:
        """Finish a group in Python, from the value that stopped the cells if there is `more`."""
        cdef Groups groups = self._groups
        cdef size_t i
        cdef Slice value
        totals = ObjectFold(self._names)
        try:
            totals.add_partial([
                part for i in range(self.width)
                for part in (cell_value(so_far + i), so_far[i].state // ONE_VALUE)])
            while more:
                value = groups.value
                if value.size and value.data[0] == V_PARTIAL:
                    totals.add_partial(groups.keys.values.decode(value.data + 1, value.size - 1))
                else:
                    totals.add(groups.keys.values.decode(value.data, value.size))
                more = next_value(groups)
            if self._final or not (self.counted or totals.is_empty):
                return groups.keys.values.encode(totals.result(), &self._value)
            append_byte(&self._value, V_PARTIAL)
            return groups.keys.values.encode(totals.partial(), &self._value)
        except BaseException as error:
            role = "reducer" if self._final else "combiner"
            locate(error, f"in the {role}, at key {shown(groups.decoded_key())}")
            raise
