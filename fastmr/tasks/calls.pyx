"""The loops that call users' mappers, combiners and reducers. No Python frame of ours runs for a
record."""
cimport cython
from cpython.iterator cimport PyIter_Check
from cpython.object cimport Py_SIZE, PyObject
from cpython.ref cimport Py_DECREF
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.stdint cimport uint64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from fastmr.core.buffer cimport append_padded
from fastmr.core.groups cimport Groups, next_group
from fastmr.core.kernels cimport Record, equal_padded
from fastmr.core.streams cimport END, RecordStream, Reduction, Sink, Source
from fastmr.tasks.context cimport Context, enter

import copy
from collections.abc import ItemsView

from fastmr.core.errors import FastmrError, UnusableRecord, locate, shown, type_name
from fastmr.tasks.classes import Mapper, Reducer

cdef extern from "Python.h":
    enum: PYGEN_RETURN
    int PyIter_Send(object iterator, object sent, PyObject** result) except -1

# A map gives the rest of its split back to idle workers once it has run this long, if that rest
# would take it this long.
cdef double SHARE_AFTER_SECONDS = 0.2
cdef double WORTH_SHARING_SECONDS = 0.4


cdef inline double now() noexcept:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec * 1e-9


cdef int emit_all(Context context, object pairs, str role) except -1:
    """Emit what a call of user code returned."""
    if pairs is None:
        return 0
    if not (PyIter_Check(pairs) or isinstance(pairs, (list, ItemsView)) or is_empty_tuple(pairs)):
        refuse_result(pairs, role)
    cdef PyObject* result
    iterator = pairs if PyIter_Check(pairs) else iter(pairs)
    # Unlike a for loop, this shows what a generator returns.
    while True:
        status = PyIter_Send(iterator, None, &result)
        pair = <object>result
        Py_DECREF(pair)
        if status == PYGEN_RETURN:
            return 0 if pair is None else emit_all(context, pair, role)
        if not isinstance(pair, tuple) or Py_SIZE(pair) != 2:
            refuse_pair(pair, role)
        context.emit(<object>PyTuple_GET_ITEM(pair, 0), <object>PyTuple_GET_ITEM(pair, 1))


cdef inline bint is_empty_tuple(object pairs) noexcept:
    return type(pairs) is tuple and Py_SIZE(pairs) == 0


cdef refuse_result(result, role):
    if isinstance(result, tuple):
        hint = "Write `yield key, value`, or `return [(key, value)]`"
    elif isinstance(result, dict):
        hint = "Return its items()"
    else:
        hint = "Yield (key, value) pairs, or return a list of them, or None"
    raise UnusableRecord(
        f"the {role} returned the {type_name(result)} {shown(result)}, not pairs. {hint}")


cdef refuse_pair(pair, role):
    raise UnusableRecord(
        f"the {role} emitted the {type_name(pair)} {shown(pair)}, but a pair is a tuple of two. "
        "Write `yield key, value`")


cdef object own_instance(code, base):
    """A task's own instance of the class form, or None for a function."""
    if isinstance(code, type) and issubclass(code, base):
        return code()
    try:
        return copy.deepcopy(code) if isinstance(code, base) else None
    except TypeError as error:
        raise FastmrError(
            f"each task needs its own copy of the {type_name(code)}, but: {error}. "
            "Create that in setup(), or in a @fastmr.per_worker function") from None


def map_all(code, Context context not None, Sink sink not None):
    """Run a mapper, or the identity for None, over the context's source.

    Returns None or, if it stopped early for idle workers, the (start, length) of the rest and the
    seconds that it would have taken.
    """
    cdef Source source = context.source
    cdef double started, elapsed
    cdef uint64_t next_record = 0
    rest = None
    context.sink = sink
    try:
        instance = own_instance(code, Mapper)
        if instance is not None:
            code = instance.map
            emit_all(context, instance.setup(context), "mapper")
    except BaseException as error:
        locate(error, "in the mapper's setup")
        raise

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

    try:
        if instance is not None:
            emit_all(context, instance.cleanup(context), "mapper")
    except BaseException as error:
        locate(error, "in the mapper's cleanup")
        raise
    return rest


cdef object rest_to_share(Source source, double elapsed):
    cdef double left = source.fraction_left()
    cdef double seconds = elapsed * left / max(1 - left, 1e-12)
    if elapsed < SHARE_AFTER_SECONDS or seconds < WORTH_SHARING_SECONDS:
        return None
    rest = source.stop()
    return rest and (*rest, seconds)


@cython.final
cdef class CombinerOutput(Sink):
    """Keeps a combiner's pairs under their group's key, so that the run stays sorted."""
    cdef Groups groups
    cdef object key
    cdef Sink target

    cdef int put_pair(self, object key, object value) except -1:
        cdef Groups groups = self.groups
        if self.target is None:
            raise UnusableRecord("a combiner can emit pairs only from reduce()")
        if key is not self.key:
            self.keys.encode(key, &self._key, &self._value)
            if not equal_padded(self._key.data, self._key.size, groups.key.data, groups.key.size):
                raise UnusableRecord(
                    f"the combiner changed the key {shown(self.key)} to {shown(key)}. "
                    "It must emit the key that it was given")
        self._value.size = 0
        append_padded(&self._value, groups.notes.data, groups.notes.size)
        self.keys.values.encode(value, &self._value)
        cdef Record record = Record(
            groups.key.data, groups.key.size, self._value.data, self._value.size)
        return self.target.put_record(&record)


@cython.final
cdef class PythonReduction(Reduction):
    """A user's reducer or, if `combining`, combiner."""
    cdef object _code
    cdef object _instance
    cdef bint _set_up
    cdef str _role
    cdef Context _context
    cdef Groups _groups
    cdef CombinerOutput _combined

    def __init__(self, code, Context context not None, keys, *, bint combining):
        self.runs_python = True
        self._code = code
        self._context = context
        self._groups = Groups(keys)
        self._role = "combiner" if combining else "reducer"
        if combining:
            self._combined = CombinerOutput(keys)
            self._combined.groups = self._groups

    cdef int reduce(self, RecordStream stream, Sink sink) except -1 nogil:
        return call_for_each_group(self, stream, sink)

    def close(self, Sink sink):
        if self._instance is not None:
            with self._context:
                self._context.sink = sink if self._combined is None else self._combined
                self._call_hook("cleanup")

    cdef _call_hook(self, str name):
        try:
            if name == "setup":
                self._instance = own_instance(self._code, Reducer)
            if self._instance is not None:
                emit_all(self._context, getattr(self._instance, name)(self._context), self._role)
        except BaseException as error:
            locate(error, f"in the {self._role}'s {name}")
            raise

    cdef _call_all(self, RecordStream stream, Sink sink):
        cdef Groups groups = self._groups
        cdef Context context = self._context
        cdef CombinerOutput combined = self._combined
        context.sink = sink if combined is None else combined
        if not self._set_up:
            self._set_up = True
            self._call_hook("setup")
        code = self._code if self._instance is None else self._instance.reduce
        groups.begin(stream)
        while next_group(groups):
            key = groups.decoded_key()
            if combined is not None:
                combined.key, combined.target = key, sink
            try:
                if self._instance is None:
                    emit_all(context, code(key, groups.values()), self._role)
                else:
                    emit_all(context, code(key, groups.values(), context), self._role)
                if groups.failure is not None:
                    raise groups.failure
            except BaseException as error:
                locate(error, f"in the {self._role}, at key {shown(key)}")
                raise
        self.groups, self.records = groups.count, groups.records


cdef int call_for_each_group(
    PythonReduction reduction, RecordStream stream, Sink sink
) except -1 with gil:
    previous = enter(reduction._context)
    try:
        reduction._call_all(stream, sink)
    finally:
        enter(previous)
        reduction._context.sink = None
        if reduction._combined is not None:
            reduction._combined.target = None
        reduction._groups.end()
    return 0
