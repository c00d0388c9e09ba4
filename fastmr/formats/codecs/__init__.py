"""Compression at the level of bytes. A codec's library is imported when it is first used."""

from fastmr.formats.codecs.codec import Codec
from fastmr.formats.codecs.encoders import Encoder
from fastmr.formats.codecs.signatures import SNIFF_BYTES
from fastmr.formats.codecs.table import CODECS, by_name, by_suffix, sniff

__all__ = ["CODECS", "SNIFF_BYTES", "Codec", "Encoder", "by_name", "by_suffix", "sniff"]
