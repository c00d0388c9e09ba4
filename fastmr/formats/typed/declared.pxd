cdef class ColumnType:
    cpdef object admit(self, object value)


cdef object admit_within(ColumnType column, object name, object value)
cdef int check_text(str text) except -1
cdef int check_moment(object moment) except -1
cdef tuple decimal_digits(object number)
