cdef class Control:
    cdef public bint cancelled
    cdef public bint work_wanted
    cdef unsigned long _main_thread

    cdef int check(self) except -1 nogil
