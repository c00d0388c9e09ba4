"""The events again, in the forms in which people keep tables."""

import io
import zlib
from collections.abc import Iterator

from bench.inputs.standard import events

NAMES = ("user", "second", "url", "bytes")
HEADER = ",".join(NAMES).encode() + b"\n"


def plain_csv(scale: float) -> Iterator[bytes]:
    yield HEADER
    for chunk in events(scale):
        yield chunk.replace(b"\t", b",")


def quoted_csv(scale: float) -> Iterator[bytes]:
    """Text is quoted. Some of the URLs hold a comma, doubled quotes or a line end."""
    yield HEADER
    for chunk in events(scale):
        chunk = chunk.replace(b"\t/", b',"/').replace(b"\t", b'",').replace(b"\nu", b'\n"u')
        for page, text in ((b"3", b"3,4"), (b"5", b'""5""'), (b"7", b"7\n8")):
            chunk = chunk.replace(b'/%s"' % page, b'/%s"' % text)
        yield b'"' + chunk


def gzipped_csv(scale: float) -> Iterator[bytes]:
    """One member, at gzip's default level."""
    encoder = zlib.compressobj(6, wbits=31)
    yield from map(encoder.compress, plain_csv(scale))
    yield encoder.flush()


def parquet(scale: float) -> Iterator[bytes]:
    """With pyarrow's defaults, and row groups of DuckDB's own size."""
    from pyarrow import csv
    from pyarrow.parquet import ParquetWriter

    options = csv.ReadOptions(column_names=NAMES), csv.ParseOptions(delimiter="\t")
    stored, writer = io.BytesIO(), None
    for chunk in events(scale):
        table = csv.read_csv(io.BytesIO(chunk), *options)
        writer = writer or ParquetWriter(stored, table.schema)
        writer.write_table(table, row_group_size=122_880)
        yield _drained(stored)
    assert writer is not None
    writer.close()
    yield _drained(stored)


def _drained(stored: io.BytesIO) -> bytes:
    data = stored.getvalue()
    stored.seek(0)
    stored.truncate()
    return data


GENERATORS = {
    "events.csv": plain_csv,
    "events-quoted.csv": quoted_csv,
    "events.csv.gz": gzipped_csv,
    "events.parquet": parquet,
}
