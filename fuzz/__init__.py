"""Fuzz targets for the parsers that fastmr has of its own. `python -m fuzz --help` runs one.

A target is a module of this package with two functions. seeds() yields good inputs as bytes, and
check(data) raises if fastmr mishandles an input. Inputs that once did that are kept in
found/TARGET/, and the tests replay them.
"""

from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
TARGETS = sorted(path.stem for path in HERE.glob("[!_]*.py"))


def target(name):
    return import_module(f"fuzz.{name}")


def found_by(name):
    return [path.read_bytes() for path in sorted((HERE / "found" / name).glob("*"))]
