"""The loops that call users' mappers. No Python frame of ours runs for a record."""
cimport cython
from libc.stdint cimport uint64_t

from fastmr.core.clock cimport now
from fastmr.core.streams cimport END, Sink, Source
from fastmr.tasks.calls cimport call_hook, emit_all
from fastmr.tasks.context cimport Context, Current, current_of_thread

from fastmr.core.errors import locate, shown
from fastmr.core.streams import OneRecord
from fastmr.operators.base import NativeMapper
from fastmr.tasks.classes import Mapper

# A map gives the rest of its split back to idle workers once it has run this long, if that rest
# would take it this long.
cdef double SHARE_AFTER_SECONDS = 0.2
cdef double WORTH_SHARING_SECONDS = 0.4


def map_all(code, Context context not None, Sink sink not None):
    """Run a mapper, or the identity for None, over the context's source.

    Returns None or, if it stopped early for idle workers, the (start, length) of the rest and the
    seconds that it would have taken.
    """
    cdef Source source = context.source
    cdef double started, elapsed
    cdef uint64_t next_record = 0
    rest = None
    instance = call_hook(code, Mapper, "setup", context, sink, "mapper")
    if instance is not None:
        code = instance.map

    context.loading_seconds = 0
    started = now()
    while (record := source.next_record()) is not END:
        if instance is not None:
            key, value = record if source.keyed else (source.position, record)
            emit_all(context, code(key, value, context), "mapper")
        elif code is not None:
            emit_all(context, code(record), "mapper")
        elif source.keyed:
            context.emit((<tuple>record)[0], (<tuple>record)[1])
        else:
            context.emit(record, None)
        if source.control.work_wanted and source.records >= next_record and rest is None:
            elapsed = now() - started - context.loading_seconds
            rest = rest_to_share(source, elapsed)
            # Look again in about 20 ms, and not after every record.
            next_record = 1 + <uint64_t>(source.records * (1 + 0.02 / max(elapsed, 0.02)))

    call_hook(instance, Mapper, "cleanup", context, sink, "mapper")
    return rest


cdef object rest_to_share(Source source, double elapsed):
    cdef double left = source.fraction_left()
    cdef double seconds = elapsed * left / max(1 - left, 1e-12)
    if elapsed < SHARE_AFTER_SECONDS or seconds < WORTH_SHARING_SECONDS:
        return None
    rest = source.stop()
    return rest and (*rest, seconds)


@cython.final
cdef class Link(Sink):
    """A later step's mapper, fused with what comes before it. Call close() after the last pair.

    Earlier code may catch what this mapper raises, and so a failure is raised again at close().
    """
    cdef object _code
    cdef object _instance
    cdef bint _native
    cdef Context _context
    cdef Sink _target
    cdef Current _current
    cdef str _role
    cdef object _failure

    def __init__(self, code, Context context not None, Sink target not None, keys, int step):
        Sink.__init__(self, keys)
        self._code = code
        self._native = isinstance(code, NativeMapper)
        self._context = context
        self._target = target
        self._current = current_of_thread()
        self._role = f"mapper of step {step + 1}"
        self._instance = call_hook(code, Mapper, "setup", context, target, self._role)
        if self._instance is not None:
            self._code = self._instance.map

    def close(self):
        if self._failure is not None:
            raise self._failure
        call_hook(self._instance, Mapper, "cleanup", self._context, self._target, self._role)
        self._context.sink = None

    cdef int put_pair(self, object key, object value) except -1:
        cdef Context context = self._context, outer = self._current.context
        self.records += 1
        self._current.context = context
        try:
            if self._instance is not None:
                return emit_all(context, self._code(key, value, context), "mapper")
            if self._code is None:
                return self._target.put_pair(key, value)
            if not self._native:
                return emit_all(context, self._code((key, value)), "mapper")
            self._code.map_all(OneRecord((key, value)), self._target)
        except BaseException as error:
            source = context.source
            origin = "" if source is None else f", from {source.place()}"
            locate(error, f"in the {self._role}, at key {shown(key)}{origin}")
            self._failure = error
            raise
        finally:
            self._current.context = outer
        return 0


@cython.final
cdef class Tagging(Sink):
    """Gives each value the number of its input, for a join."""
    cdef object _number
    cdef Sink _target

    def __init__(self, keys, number, Sink target not None):
        Sink.__init__(self, keys)
        self._number = number
        self._target = target

    cdef int put_pair(self, object key, object value) except -1:
        self.records += 1
        return self._target.put_pair(key, (self._number, value))
