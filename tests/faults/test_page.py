import re

import pytest

from tests.support import ROOT, python, write


@pytest.mark.slow
def test_the_examples_run_as_written(here):
    write("books/cat.txt", "the cat sat\non the mat\n")
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/faults.md").read_text(), re.S | re.M
    )
    done = python(write("page.py", "\n".join(blocks)))
    assert (len(blocks), done.status) == (2, 0), done.err
