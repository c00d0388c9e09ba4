"""SequenceFiles. Only BadInput may be raised, and splits may hide neither damage nor records."""

import os
import tempfile
from pathlib import Path

from fastmr.core.errors import BadInput
from fastmr.formats.sequence import SequenceFileInput
from tests.formats.binary import MAX_BLOCK, SIZED, read, written
from tests.formats.sequence.samples import VALUES, output

LIMIT = {MAX_BLOCK: 1 << 20}
LAYOUTS = [(None, None), ("lz4", "record"), ("lz4", "block"), ("snappy", "block")]


def seeds():
    settings = {"io.seqfile.compress.blocksize": 40}
    with tempfile.TemporaryDirectory() as directory:
        for layout in LAYOUTS:
            for kind, values in VALUES.items():
                name = os.path.join(directory, f"{kind}{layout}")
                format = output(layout, key_class="VIntWritable", value_class=kind)
                yield Path(written(format, enumerate(values[:5]), name, settings)).read_bytes()


def records_of(format, path, cuts=(), settings=()):
    """None for a file that is refused."""
    try:
        return read(format, path, cuts, LIMIT | dict(settings))
    except BadInput:
        return None


def check(data):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        raw = SequenceFileInput(encoding=None)
        whole = records_of(raw, file.name)
        cuts = sorted({len(data) // 2, len(data) * 3 // 4} - {0})
        # A record that holds the sync marker may add to a split's records, or damage it.
        for settings in (SIZED, {}):
            if (split := records_of(raw, file.name, cuts, settings)) is not None:
                assert whole is not None
                assert len(split) >= len(whole)
        records_of(SequenceFileInput(errors="replace", as_text=True), file.name)
