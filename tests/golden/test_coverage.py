"""Each of Hadoop's results is compared with ours by some test, or is known to differ."""

import re
from importlib import import_module
from pathlib import Path

from tests.golden.manifest import CASES
from tests.golden.test_hadoop import DIFFERENT_ON_PURPOSE


def cases_used_by(path):
    """Those that it takes by name, and those that its tests have as parameters."""
    yield from re.findall(r'CASES\["([\w-]+)"\]', path.read_text("utf-8"))
    for name, test in vars(import_module(f"tests.golden.{path.stem}")).items():
        for mark in getattr(test, "pytestmark", ()) if name.startswith("test_") else ():
            for given in mark.args[1] if mark.name == "parametrize" else ():
                yield given if isinstance(given, str) else getattr(given, "id", None)


def test_every_case_is_covered_or_differs_on_purpose():
    used = {
        case for path in Path(__file__).parent.glob("test_*.py") for case in cases_used_by(path)
    }
    differing = {name for name in CASES if name.startswith(DIFFERENT_ON_PURPOSE)}
    assert sorted(CASES.keys() - used - differing) == []
