"""The check that follows every test can fail."""

import subprocess
import sys
from pathlib import Path

import pytest

LEAKY_TESTS = """
import os, subprocess, threading

kept = []

def test_clean(scratch):
    assert os.environ["FASTMR_SCRATCH"] == str(scratch)

def test_descriptor():
    os.open(os.devnull, os.O_RDONLY)

def test_thread():
    threading.Thread(target=threading.Event().wait, daemon=True).start()

def test_process():
    kept.append(subprocess.Popen(["true"]))

def test_spill(scratch):
    (scratch / "spill").touch()
"""


@pytest.mark.slow
def test_each_kind_of_leak_fails_its_test(tmp_path):
    (tmp_path / "test_leaky.py").write_text(LEAKY_TESTS)
    plugins = ["-p", "tests.conftest", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, f"--basetemp={tmp_path / 'base'}", tmp_path],
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    assert "5 passed, 4 errors" in done.stdout
    for kind in ("descriptor", "thread", "process", "scratch file"):
        assert f"the test left behind: {kind}" in done.stdout
