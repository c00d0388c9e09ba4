"""Inputs that the other benchmarks lack: noise, noise in hex, and any of theirs as xz."""

import lzma
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from numpy import uint8
from numpy.random import default_rng

from bench import digests
from bench.inputs import Store
from bench.inputs.standard import CHUNK, ROWS, SEED

NOISE, HEX = "noise.txt", "hex.txt"


class AdviceStore(Store):
    def fetch(self, name: str, factor: float = 1) -> Path:
        if name in (NOISE, HEX):
            scale, lines = self.scale * factor, _noise if name == NOISE else _hex
            return _kept(self.root / f"scale-{scale:g}" / name, lambda: lines(scale))
        plain = super().fetch(name.removesuffix(".xz"), factor)
        if name.endswith(".xz"):
            return _kept(plain.with_name(f"{plain.name}.xz"), lambda: _compressed(plain))
        return plain


def _kept(path: Path, chunks: Callable[[], Iterable[bytes]]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.writelines(chunks())
        partial.replace(path)
    return path


def _noise(scale: float) -> Iterator[bytes]:
    """100-byte lines of random bytes around one label, as of encrypted values. 1 GB at scale 1."""
    rng, total = default_rng(SEED), int(ROWS * scale)
    for start in range(0, total, CHUNK):
        rows = rng.integers(ord("\r") + 1, 256, (min(CHUNK, total - start), 100), uint8)
        rows[:, 10:16] = list(b" data=")
        rows[:, -1] = ord("\n")
        yield rows.tobytes()


def _hex(scale: float) -> Iterator[bytes]:
    """Lines of a SHA-512 digest's 128 digits. 1.29 GB at scale 1."""
    rng, total = default_rng(SEED), int(ROWS * scale)
    for start in range(0, total, CHUNK):
        yield rng.bytes(64 * min(CHUNK, total - start)).hex("\n", 64).encode() + b"\n"


def _compressed(plain: Path) -> Iterator[bytes]:
    return (lzma.compress(block, preset=0) for block in digests.blocks(plain))
