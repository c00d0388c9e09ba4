"""The command-line options that the benchmarks take."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Collection
from fnmatch import filter as matching
from pathlib import Path

HERE = Path(__file__).resolve().parent


def names(known: Collection[str]) -> Callable[[str], set[str]]:
    """A parser for a comma-separated list of known names or shell patterns."""

    def parse(text: str) -> set[str]:
        chosen: set[str] = set()
        for pattern in filter(None, text.split(",")):
            if not (found := matching(known, pattern)):
                raise ArgumentTypeError(f"{pattern!r} matches none of {', '.join(known)}")
            chosen.update(found)
        return chosen

    return parse


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < float("inf"):
            raise ArgumentTypeError(f"expected a positive number, got {text}")
        return value

    return number


def _folder(text: str) -> Path:
    return Path(text).resolve()


def parser(module: str, description: str | None, known: Collection[str]) -> ArgumentParser:
    result = ArgumentParser(prog=f"python -m {module}", description=description)
    add = result.add_argument
    add("--scale", type=_positive(float), default=1.0, help="multiplies input sizes (default: 1)")
    add("--repeat", type=_positive(int), default=3, help="runs of each contender (default: 3)")
    add("--data", type=_folder, default=HERE / "data", metavar="DIR", help="inputs and scratch")
    add("--out", type=_folder, default=HERE / "out", metavar="DIR", help="results")
    add("--only", type=names(known), metavar="NAME,...", help="names or patterns to run")
    add("--list", action="store_true", help="print the names that --only takes")
    return result
