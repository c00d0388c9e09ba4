"""What this machine is, and which peers it has."""

import os
import platform
import re
import shutil
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

import psutil

from bench.peers import CORES, hadoop

ROOT = Path(__file__).resolve().parent.parent
PEERS = ("gnu", "duckdb", "polars", "hadoop", "pyspark")


def cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def pin() -> None:
    """Give every contender the same cores, however many the machine has."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores()[:CORES])


def _first_line(*command: str) -> str | None:
    if not shutil.which(command[0]):
        return None
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    return done.stdout.partition("\n")[0] if done.returncode == 0 else None


@cache
def version(name: str) -> str | None:
    """The version of a peer, tool or package, or None if it cannot run here."""
    if name == "gnu":
        line = _first_line("sort", "--version") or ""
        return line.split()[-1] if "GNU" in line else None
    if name in ("java", "javac", "taskset"):
        return _first_line(name, "--version")
    if name == "hadoop":
        jars = hadoop.jars()
        return jars[0].stem.rpartition("-")[2] if jars and version("javac") else None
    if name == "pyspark" and not version("java"):
        return None
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def versions() -> dict[str, str | None]:
    return {
        "python": platform.python_version(),
        "commit": _first_line("git", "describe", "--always", "--dirty"),
        **{name: version(name) for name in ("fastmr", "numpy", *PEERS, "java")},
    }


def describe() -> dict[str, str | int]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": len(cores()),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
    }
