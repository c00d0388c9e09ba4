"""What another thread may ask of running native code."""
from cpython.exc cimport PyErr_CheckSignals

import threading

from fastmr.core.errors import Cancelled

cdef extern from "pythread.h" nogil:
    unsigned long current_thread "PyThread_get_thread_ident"()


cdef class Control:
    """Set `cancelled` to stop the work, or `work_wanted` to ask for a part of it.

    Loops call check() about once a block. In the main thread that also lets Ctrl-C through.
    """

    def __init__(self):
        self._main_thread = threading.main_thread().ident

    cdef int check(self) except -1 nogil:
        if self.cancelled or current_thread() == self._main_thread:
            with gil:
                PyErr_CheckSignals()
                if self.cancelled:
                    raise Cancelled
        return 0
