cimport cython


cdef enum:
    MAX_DEPTH = 900  # Within what Python's own recursion allows the libraries that write fields.


@cython.final
cdef class RowMaker:
    cdef readonly tuple columns
    cdef dict _empty
    cdef dict _numbered

    cpdef dict row(self, object key, object value)
    cdef tuple _own_names(self, str role, object side, object fields)


cpdef object fields_of(object side, bint alone)
cpdef str column_name(object name)
cpdef object plain(object value, int depth=*)
