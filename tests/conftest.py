"""Every test gets a scratch directory of its own, and fails if it leaves anything behind."""

import gc

import pytest

from tests.leaks import Holdings


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """The directory that FASTMR_SCRATCH names. It is not inside `tmp_path`."""
    directory = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("FASTMR_SCRATCH", str(directory))
    before = Holdings(directory)
    yield directory
    if before.leaks():
        gc.collect()  # Too slow to run after every test.
        if leaks := before.leaks():
            pytest.fail("the test left behind: " + "; ".join(leaks), pytrace=False)
