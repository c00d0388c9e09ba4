cimport cython
from libc.math cimport isnan
from libc.stdint cimport int64_t, uint8_t

from fastmr.core.buffer cimport Buffer, Slice
from fastmr.core.cells cimport IS_REAL, MAX_WIDTH, ONE_VALUE, Cell
from fastmr.core.groups cimport Groups
from fastmr.core.kernels cimport add_overflows
from fastmr.core.streams cimport Reduction, Sink


# In the order of fold_objects.KINDS.
cdef enum FoldKind:
    SUM
    COUNT
    MEAN
    MIN
    MAX


@cython.final
cdef class Fold(Reduction):
    cdef size_t width
    cdef bint counted
    cdef uint8_t kinds[MAX_WIDTH]
    cdef tuple _names
    cdef bint _final
    cdef Groups _groups
    cdef Buffer _value

    cdef int lift(self, object value, Cell* cells) except -1
    cdef int append_partial(self, Buffer* out, const Cell* cells) except -1 nogil

    cdef int _fold_group(self, Sink sink) except -1 nogil
    cdef bint _read(self, Slice value, Cell* cells) noexcept nogil
    cdef bint _finish(self, Cell* cells) noexcept nogil
    cdef int _fold_objects(self, const Cell* so_far, bint more) except -1 with gil


cdef inline bint as_real(const Cell* cell, double* real) noexcept nogil:
    """Return false if converting could round."""
    if cell.state & IS_REAL:
        real[0] = cell.number.real
        return True
    real[0] = <double>cell.number.whole
    return -(<int64_t>1 << 53) <= cell.number.whole <= <int64_t>1 << 53


cdef inline bint fold_cell(uint8_t kind, Cell* total, const Cell* cell) noexcept nogil:
    """Fold `cell` into `total`, or return false, with no change, if Python has to."""
    cdef int64_t added
    if kind > MEAN or (total.state | cell.state) & IS_REAL:
        return fold_other_cell(kind, total, cell)
    if add_overflows(total.number.whole, cell.number.whole, &added):
        return False
    total.number.whole = added
    total.state += cell.state
    return True


cdef inline bint fold_other_cell(uint8_t kind, Cell* total, const Cell* cell) noexcept nogil:
    """Apart from fold_cell, so that the sum of integers is small enough to be inlined."""
    cdef bint whole = not ((total.state | cell.state) & IS_REAL), replace
    cdef double a = 0, b = 0
    if cell.state < ONE_VALUE:
        return True
    if not whole and not (as_real(total, &a) and as_real(cell, &b)):
        return False
    if kind <= MEAN:
        total.number.real = a + b
        total.state = (total.state | IS_REAL) + (cell.state & ~<int64_t>IS_REAL)
        return True
    if whole:
        replace = (cell.number.whole < total.number.whole if kind == MIN
                   else cell.number.whole > total.number.whole)
    elif kind == MIN:  # NaN is the largest, as among keys.
        replace = b < a or (isnan(a) and not isnan(b))
    else:
        replace = b > a or (isnan(b) and not isnan(a))
    if replace or total.state < ONE_VALUE:
        total[0] = cell[0]
    return True


cdef inline bint fold_cells(Fold fold, Cell* totals, const Cell* cells) noexcept nogil:
    """Fold a whole row of cells, or none of it."""
    if fold.width == 1:
        return fold_cell(fold.kinds[0], totals, cells)
    cdef Cell trial[MAX_WIDTH]
    cdef size_t i
    for i in range(fold.width):
        trial[i] = totals[i]
        if not fold_cell(fold.kinds[i], trial + i, cells + i):
            return False
    for i in range(fold.width):
        totals[i] = trial[i]
    return True
