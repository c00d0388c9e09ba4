"""A program written against a release keeps working, so surface.txt only ever gains lines."""

from tests.surface import PINNED, surface


def test_nothing_released_has_gone_or_changed():
    assert sorted(set(PINNED.read_text("utf-8").splitlines()) - set(surface())) == []


def test_nothing_has_become_public_unnoticed():
    """If it is meant to last, run `python -m tests.surface`."""
    assert sorted(set(surface()) - set(PINNED.read_text("utf-8").splitlines())) == []
