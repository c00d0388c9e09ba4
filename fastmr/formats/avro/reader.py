"""The records of one split of an Avro file.

A split has the block after each sync marker that starts in it, as in Avro's own Hadoop reader.
Each block's closing marker is checked, so damage cannot hide between two splits.
"""

import io
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import fastavro
from fastavro.read import SchemaResolutionError

from fastmr.core.errors import BadInput, FastmrError
from fastmr.formats.avro.bounds import Bounds, TooMany
from fastmr.formats.avro.container import KIND, Block, Header, long_bytes, read_block, read_header
from fastmr.formats.base import Split, Workbench
from fastmr.formats.framing import Frames
from fastmr.formats.markers import BLANK_MARKER, MARKER_BYTES
from fastmr.formats.typed.batches import BatchedSource
from fastmr.settings.inputs import MAX_BLOCK

_BATCH = 256


class Decoder:
    """Hands fastavro one expanded block at a time, as if they came from an uncompressed file."""

    def __init__(self, frames: Frames, header: Header, reader_schema: Any = None) -> None:
        self._frames = frames
        self._feed = io.BytesIO(Header(header.schema, "null").to_bytes())
        named: dict[str, Any] = {}
        try:
            schema = fastavro.parse_schema(
                json.loads(header.schema), named, _ignore_default_error=True
            )
            self._bounds = Bounds(schema, named, frames.limit)
            self._blocks = fastavro.block_reader(self._feed, reader_schema)
        except Exception as error:  # fastavro raises many kinds, KeyError among them.
            raise frames.damaged(f"its schema is unusable: {_cause(error)}", 0) from None

    def batches(self, block: Block) -> Iterator[list[Any]]:
        try:
            if self._bounds.are_needed:
                self._bounds.check(block.data, block.records)
            self._feed.seek(0)
            sizes = long_bytes(block.records) + long_bytes(len(block.data))
            self._feed.writelines([sizes, block.data, BLANK_MARKER])
            self._feed.truncate()
            self._feed.seek(0)
            decoded: Any = next(self._blocks)
            records = iter(decoded)
            while batch := list(islice(records, _BATCH)):
                yield batch
            if decoded.bytes_.read(1):
                raise ValueError(f"it holds more than the {block.records} records that it claims")
        except SchemaResolutionError as error:
            raise BadInput(f"{self._frames.name} does not fit reader_schema: {error}") from None
        except TooMany as error:
            raise self._frames.too_large(str(error), block.offset) from None
        except FastmrError:
            raise
        except Exception as error:
            cause = f"a block cannot be decoded: {_cause(error)}"
            raise self._frames.damaged(cause, block.offset) from None


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:200].removesuffix(": ")


class AvroSource(BatchedSource):
    def __init__(self, split: Split, reader_schema: Any, bench: Workbench) -> None:
        super().__init__(bench.control)
        self._start, self._end = split.start, split.start + split.length
        self._frames = frames = Frames(split.file, KIND, bench.settings[MAX_BLOCK], bench.control)
        try:
            self._header = read_header(frames)
            self.bytes_read = 0 if split.start else frames.offset
            self._decoder = Decoder(frames, self._header, reader_schema)
            start = max(split.start, frames.offset - MARKER_BYTES)
            first = frames.find(self._header.marker, start, self._end)
            frames.seek(frames.size if first is None else first + MARKER_BYTES)
        except BaseException:
            frames.close()
            raise
        self._block = Block(frames.offset, 0, b"")
        self._batches: Iterator[list[Any]] = iter(())
        self._before = self._batch_size = 0  # Of the block's records.

    def load(self) -> bool:
        self._before += self._batch_size
        while (batch := next(self._batches, None)) is None:
            if not self._has_next_block():
                self._batch_size = 0
                return False
            self._block = read_block(self._frames, self._header)
            self.bytes_read += self._frames.offset - self._block.offset
            self._batches, self._before = self._decoder.batches(self._block), 0
        self._batch_size = len(batch)
        self.hold(batch, self._block.offset)
        return True

    def place(self) -> str:
        number = self._before + self.given
        return f"{self._frames.name}, record {number} of the block at offset {self._block.offset}"

    def fraction_left(self) -> float:
        done = (self._before + self.given) / self._block.records if self._block.records else 1
        reached = self._block.offset + done * (self._frames.offset - self._block.offset)
        return min(1.0, max(0.0, (self._end - reached) / max(1, self._end - self._start)))

    def stop(self) -> tuple[int, int] | None:
        """The rest of the current block is still given."""
        if not (self.records and self._has_next_block()):
            return None
        end, self._end = self._end, self._frames.offset - MARKER_BYTES
        return self._end, end - self._end

    def close(self) -> None:
        self._frames.close()

    def _has_next_block(self) -> bool:
        offset = self._frames.offset
        return offset < self._frames.size and offset - MARKER_BYTES < self._end
