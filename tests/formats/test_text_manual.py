"""The examples of docs/text-input.md give what the page says."""

import sys

from tests.support import output_of
from tests.test_docs import blocks, run, shell

PAGE = "docs/text-input.md"


def test_the_python_example(tmp_path):
    run(tmp_path, sys.executable, "-c", *blocks(PAGE, "python"))


def test_the_command_example(tmp_path):
    shell(tmp_path, *blocks(PAGE, "sh"))
    assert output_of(tmp_path / "totals") == b"Oslo\t1203.5\t3\n"
