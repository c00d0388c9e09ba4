"""One Parquet file, read a bounded batch at a time and in the caller's thread alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from fastmr.core.control import Control
from fastmr.core.errors import BadInput, DamagedFile, FastmrError
from fastmr.formats.base import InputFile
from fastmr.formats.framing import Frames
from fastmr.formats.parquet import MAGIC

KIND = "Parquet file"
MOST_IN_BATCH = 1 << 16

_BATCH_BYTES = 2 << 20
_PROBE_ROWS = 16
_BUFFER_BYTES = 64 << 10  # For each column.
_ENCRYPTED = b"PARE"


class ParquetFile:
    """`starts` holds the number of each row group's first row, and then the number of rows."""

    def __init__(self, file: InputFile, limit: int, control: Control) -> None:
        self.name = file.name
        self._frames = Frames(file, KIND, limit, control)
        try:
            self._check_ends()
            with self._errors("its footer"):
                self._file = pq.ParquetFile(
                    self._frames.raw,
                    buffer_size=_BUFFER_BYTES,
                    pre_buffer=False,
                    coerce_int96_timestamp_unit="us",  # Nanoseconds would wrap after the year 2262.
                    page_checksum_verification=True,
                )
                self.schema: pa.Schema = self._file.schema_arrow
                self.names: list[str] = self.schema.names
                footer = self._file.metadata
                sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
            self.starts = list(accumulate(sizes, initial=0))
            if min(sizes, default=0) < 0 or self.starts[-1] != footer.num_rows:
                raise self._damaged("its footer", "the row groups do not add up to the rows")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._frames.close()

    def stored_bytes(self, group: int, names: Sequence[str]) -> int:
        return sum(chunk.total_compressed_size for chunk in self._chunks(group, names))

    def batches(self, group: int, names: Sequence[str], most: int) -> Iterator[pa.RecordBatch]:
        """A row group's batches, which are the same on every reading."""
        left = self.starts[group + 1] - self.starts[group]
        with self._errors(f"row group {group}"):
            for batch in self._sized_batches(group, names, most) if left else ():
                left -= batch.num_rows
                yield batch if batch.schema.names == names else batch.select(names)
        if left:
            raise self._damaged(f"row group {group}", "it has not the rows that the footer says")

    def _sized_batches(
        self, group: int, names: Sequence[str], most: int
    ) -> Iterator[pa.RecordBatch]:
        """The footer tells a row's size before a dictionary is expanded, so that the first rows of
        text and lists are also measured, and then each batch."""
        chunks = self._chunks(group, names)
        rows = self.starts[group + 1] - self.starts[group]
        stated = sum(chunk.total_uncompressed_size for chunk in chunks) // rows
        if stated > self._frames.limit:
            raise self._frames.too_large(f"rows of {stated:,} bytes", chunks[0].data_page_offset)
        values = sum(chunk.num_values for chunk in chunks) // rows

        def fitting(row_bytes: int) -> int:
            return max(1, min(most, _BATCH_BYTES // max(1, row_bytes, stated, 8 * values)))

        varies = any(chunk.physical_type.endswith("BYTE_ARRAY") for chunk in chunks)
        size = min(fitting(0), _PROBE_ROWS) if varies else fitting(0)
        batches = self._file.iter_batches(size, [group], list(names), use_threads=False)
        for batch in batches:
            if varies and (more := fitting(batch.nbytes // max(1, len(batch))) - len(batch)) > 0:
                self._file.reader.set_batch_size(more)
                if (rest := next(batches, None)) is not None:
                    batch = pa.concat_batches([batch, rest])
            varies = False
            self._file.reader.set_batch_size(fitting(batch.nbytes // max(1, len(batch))))
            yield batch

    def _chunks(self, group: int, names: Sequence[str]) -> list[pq.ColumnChunkMetaData]:
        paths, wanted = self._file.reader.column_paths, set(names)
        footer = self._file.metadata.row_group(group)
        return [footer.column(leaf) for leaf, path in enumerate(paths) if path[0] in wanted]

    def _check_ends(self) -> None:
        frames = self._frames
        if frames.size >= 4 and frames.take(4) == _ENCRYPTED:
            raise BadInput(f"{self.name} is an encrypted {KIND}, which fastmr does not read")
        frames.seek(0)
        frames.take_magic(MAGIC)
        frames.seek(max(4, frames.size - 8))
        tail = frames.take(8)
        if tail[4:] != MAGIC:
            raise DamagedFile(f"{self.name}: the {KIND} is cut short or damaged: it has no footer")
        frames.check_declared(int.from_bytes(tail[:4], "little"), "a footer", 0)

    @contextmanager
    def _errors(self, part: str) -> Iterator[None]:
        try:
            yield
        except FastmrError:  # A store's.
            raise
        except pa.ArrowNotImplementedError as error:
            raise BadInput(f"{self.name}: pyarrow cannot read {part}: {error}") from None
        except (pa.ArrowException, OSError, ValueError, IndexError) as error:
            if getattr(error, "errno", None):  # The disk's.
                raise
            raise self._damaged(part, " ".join(str(error).split())[:300]) from None

    def _damaged(self, part: str, cause: str) -> DamagedFile:
        return DamagedFile(f"{self.name}: the {KIND} is damaged in {part}: {cause}")
