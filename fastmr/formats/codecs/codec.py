"""What every codec offers. Its format is in a module with `decode`, `encoder` and `begins`."""

from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import Protocol, cast

from fastmr.core.errors import BadSetting
from fastmr.formats.codecs.stored import Readable, Stored
from fastmr.settings.inputs import MAX_BLOCK

DEFAULT_MAX_BLOCK = cast(int, MAX_BLOCK.default)


class Encoder(Protocol):
    """One member or stream. Streams of one codec may follow each other in a file."""

    def compress(self, data: bytes, /) -> bytes: ...
    def finish(self) -> bytes: ...


class _Format(Protocol):
    def decode(self, stored: Stored) -> Iterator[bytes]: ...
    def encoder(self) -> Encoder: ...


class Codec:
    """`decoder_bytes` and `encoder_bytes` are the memory that each holds, for a usual file."""

    def __init__(
        self,
        name: str,
        suffix: str,
        hadoop_class: str | None,
        module: str,
        *,
        decoder_bytes: int,
        encoder_bytes: int | None,
    ) -> None:
        self.name = name
        self.suffix = suffix
        self.hadoop_class = hadoop_class
        self.decoder_bytes = decoder_bytes
        self.encoder_bytes = encoder_bytes or 0
        self.writes = encoder_bytes is not None
        self._module = module

    def __repr__(self) -> str:
        return f"<codec {self.name}>"

    def __reduce__(self) -> tuple[object, ...]:
        from fastmr.formats.codecs.table import by_name

        return by_name, (self.name,)

    def decode(
        self, raw: Readable, name: str, max_block: int = DEFAULT_MAX_BLOCK
    ) -> Iterator[bytes]:
        """The content of the file `name`, in chunks of 1 to CHUNK_BYTES bytes."""
        return self._format.decode(Stored(raw, name, self.name, max_block))

    def decompress(
        self, data: bytes, name: str, offset: int = 0, max_block: int = DEFAULT_MAX_BLOCK
    ) -> bytes:
        """The content of a whole stream that lies at `offset` of `name`: at most `max_block`."""
        stored = Stored(data, name, self.name, max_block, offset)
        chunks, size = [], 0
        for chunk in self._format.decode(stored):
            size += len(chunk)
            if size > max_block:
                raise stored.too_large(f"expands to {size:,} bytes or more", offset)
            chunks.append(chunk)
        return b"".join(chunks)

    def check_writes(self) -> None:
        if not self.writes:
            raise BadSetting(f"fastmr reads {self.name} and does not write it. Try lz4 or zstd")

    def encoder(self) -> Encoder:
        self.check_writes()
        return self._format.encoder()

    def compress(self, data: bytes) -> bytes:
        """One whole stream."""
        encoder = self.encoder()
        return encoder.compress(data) + encoder.finish()

    @cached_property
    def _format(self) -> _Format:
        return cast(_Format, import_module(f"{__package__}.{self._module}"))
