"""The reductions that never look into a value."""
from fastmr.core.buffer cimport Buffer, append_padded, release
from fastmr.core.kernels cimport Record
from fastmr.core.streams cimport RecordStream, Reduction, Sink
from fastmr.core.values cimport notes_size


cdef class Copy(Reduction):
    """Every record, under its group's first key, or with `verbatim` under its own."""
    cdef bint _verbatim
    cdef Buffer _value

    def __init__(self, bint verbatim=False):
        self._verbatim = verbatim

    def __dealloc__(self):
        release(&self._value)

    cdef int reduce(self, RecordStream stream, Sink sink) except -1 nogil:
        cdef Record record
        cdef size_t notes, first_notes = 0
        while stream.advance():
            self.records += 1
            self.groups += not stream.repeats
            notes = notes_size(stream.current.value, stream.current.value_size)
            if self._verbatim or notes + first_notes == 0:
                sink.put_record(&stream.current)
                continue
            record = stream.current
            if stream.repeats:
                self._value.size = first_notes
                append_padded(&self._value, record.value + notes, record.value_size - notes)
                record.value, record.value_size = self._value.data, self._value.size
            else:
                self._value.size, first_notes = 0, notes
                append_padded(&self._value, record.value, notes)
            sink.put_record(&record)
        return 0


cdef class First(Reduction):
    """The first record of each key, or with `keys_only` that record's key and None."""
    cdef bint _keys_only

    def __init__(self, bint keys_only=False):
        self._keys_only = keys_only

    cdef int reduce(self, RecordStream stream, Sink sink) except -1 nogil:
        cdef Record record
        while stream.advance():
            self.records += 1
            if not stream.repeats:
                self.groups += 1
                record = stream.current
                if self._keys_only:
                    record.value_size = notes_size(record.value, record.value_size)
                sink.put_record(&record)
        return 0
