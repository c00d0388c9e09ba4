"""Tell a codec from the first bytes of its data."""

import re

SNIFF_BYTES = 512

_SIGNATURES = {
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "xz": rb"\xfd7zXZ\x00",
    "lz4-frame": rb"\x04\x22\x4d\x18",
    "snappy-frame": rb"\xff\x06\x00\x00sNaPpY",
    "lzo": rb"\x89LZO\x00\r\n\x1a\n",
}


def codec_name(head: bytes) -> str | None:
    return next((name for name, magic in _SIGNATURES.items() if re.match(magic, head)), None)
