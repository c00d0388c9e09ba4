"""The examples in the README and the manual run as written, and their links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BOOK = "the cat sat\non the mat\n"
COUNTS = "cat\t1\nmat\t1\non\t1\nsat\t1\nthe\t2\n"


@pytest.fixture
def home(tmp_path):
    """A directory with the files that the examples expect."""
    (tmp_path / "books").mkdir()
    (tmp_path / "books/cat.txt").write_text(BOOK)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)
    assert found
    return found


def run(home, *command):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path}
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def shell(home, script):
    function = f'fastmr() {{ {shlex.quote(sys.executable)} -m fastmr "$@"; }}'
    return run(home, "sh", "-ec", f"{function}\n{script}")


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/model.md", "docs/library.md"])
def test_python_examples(home, page):
    (home / "page.py").write_text("\n".join(blocks(page, "python")))
    run(home, sys.executable, "page.py")
    if page in ("README.md", "docs/guide.md"):
        assert (home / "counts/part-r-00000").read_text() == COUNTS


def test_command_examples(home):
    (home / "sales.csv").write_text("city,price\nOslo,5\nOslo,2\n")
    shell(home, "".join(blocks("docs/commands.md", "sh")))
    shell(home, "".join(blocks("docs/streaming.md", "sh")))
    assert (home / "by-price/part-00000").read_text() == "Oslo,5\t\nOslo,2\t\ncity,price\t\n"
    assert (home / "rhymes/part-r-00000").read_text() == "1\tcat\n1\tmat\n1\tsat\n"
    assert (home / "words/part-r-00000").read_text() == COUNTS
    assert (home / "by-city/part-r-00000").read_text() == "Oslo\t2\t3.5\n"


@pytest.mark.parametrize(("text", "counts"), [(BOOK, COUNTS), ("", "")])
def test_the_word_count_example(home, text, counts):
    (home / "books/cat.txt").write_text(text)
    shell(home, "fastmr run examples/wordcount.py books -o counts")
    assert (home / "counts/part-r-00000").read_text() == counts


def test_the_first_command_counts_the_manual_and_can_be_repeated(home):
    shutil.copytree(ROOT / "docs", home / "docs")
    _, after_building = blocks("README.md", "sh")[0].split("pip install -e . && ")
    words = Counter(w for page in home.glob("docs/*.md") for w in page.read_text("utf-8").split())
    for _ in range(2):
        shown = shell(home, after_building.replace(".venv/bin/", ""))
        assert f"the\t{words['the']}" in shown.splitlines()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
