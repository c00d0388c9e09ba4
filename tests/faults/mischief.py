"""User code for the tests of faults. Workers import this, so it imports little."""

import ctypes
import os
import signal
import subprocess
import time

import fastmr


def by_remainder(line):
    fastmr.context().increment("mapped")
    yield int(line) % 7, int(line)


def listing(key, values):
    """Its output shows a value that is lost, doubled or out of order."""
    fastmr.context().increment("reduced")
    yield key, " ".join(map(str, values))


def spoiled(code, when, harm):
    """`code`, which comes to `harm` after it has emitted and counted, if `when(record or key)`."""

    def users_function(first, *rest):
        yield from code(first, *rest)
        if when(first):
            harm()

    return users_function


def attempt_number():
    return int(fastmr.context().attempt_id.rpartition("_")[2])


def at_first(*records):
    return lambda record: record in records and attempt_number() == 0


def always(*records):
    return lambda record: record in records


def until_mended(*records):
    """A file is no part of a job's fingerprint, so making it does not change the job."""
    return lambda record: record in records and not os.path.exists("mended")


def raise_error():
    raise ValueError("the cause")


def exit_quietly():
    os._exit(0)


def be_killed():
    os.kill(os.getpid(), signal.SIGKILL)


def segfault():
    ctypes.string_at(0)


def hang():
    """With a child. Both are noted in the file `pids`."""
    child = subprocess.Popen(["sleep", "100"])
    note("pids", f"{os.getpid()} {child.pid}")
    time.sleep(100)


def hang_with_a_child_set_apart():
    note("pids", subprocess.Popen(["sleep", "100"], start_new_session=True).pid)
    time.sleep(100)


def hang_with_the_gil():
    note("pids", os.getpid())
    ctypes.PyDLL(None).sleep(100)


def note(name, text):
    with open(name, "a") as file:
        file.write(f"{text}\n")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        fastmr.context().progress()
        time.sleep(0.005)
