"""Reach an input file's bytes, wherever it is stored."""

from typing import BinaryIO

from fastmr.formats.base import InputFile


def open_bytes(file: InputFile) -> BinaryIO:
    """The bytes as they are stored, seekable."""
    return open(file.path, "rb")
