"""Ctrl-C and SIGTERM stop a job promptly, whatever it is doing."""

import gzip
import os
import random
import signal
import time
from pathlib import Path

import pytest

from tests.faults.runs import assert_noted_processes_end
from tests.support import finish, start_python, wait_until, write

HOST = """
import fastmr
from tests.faults import mischief
fastmr.Job(mapper=lambda line: mischief.{}()).run("in.txt", "out")
"""


def interrupted(words, number, is_time):
    """The seconds that it took to end, or None if it had ended before."""
    process = start_python(*words)
    try:
        wait_until(is_time)
    finally:
        process.send_signal(number)
        sent = time.monotonic()
        done = finish(process)
    if done.status == 0:
        return None
    assert done.status in (128 + number, -number), done.err
    return time.monotonic() - sent


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_host_program_whose_worker_is_stuck_with_the_gil(here, number):
    write("in.txt", "a\n")
    words = ["-c", HOST.format("hang_with_the_gil")]
    assert interrupted(words, number, lambda: os.path.exists("pids") and os.path.getsize("pids"))
    assert_noted_processes_end()
    assert not os.path.exists("out")
    assert finish(start_python("-m", "fastmr", "clean")).status == 0


@pytest.mark.slow
@pytest.mark.huge
@pytest.mark.parametrize(
    "line",
    [
        "sort a.txt a.txt a.txt a.txt -o out --memory 4G -Dmapreduce.task.io.sort.mb=1000",
        "sort -k2,2 a.txt a.txt a.txt a.txt -o out --memory 32M",
        "wordcount a.txt a.txt -o out",
        "wordcount a.txt.gz -o out --output-compression xz",
        "grep a.*b.*c.*d a.txt a.txt -o out",
        "streaming -input a.txt -output out -mapper cat -reducer cat",
    ],
)
def test_within_two_seconds_at_any_moment_of_a_native_job(here, line):
    data = random.Random(1).randbytes(30 << 20).hex(" ", 4).replace("0 ", "\n").encode()
    write("a.txt.gz", gzip.compress(data, 1)) if ".gz" in line else write("a.txt", data)
    times = []
    for delay in (0.5, 1, 2, 3, 5, 8):
        moment = time.monotonic() + delay
        number = signal.SIGTERM if delay % 2 else signal.SIGINT
        seconds = interrupted(
            ["-m", "fastmr", *line.split()], number, lambda at=moment: time.monotonic() > at
        )
        if seconds is None or Path("out").exists():
            break
        times.append(seconds)
    print(times)
    assert 0 < max(times) < 2
