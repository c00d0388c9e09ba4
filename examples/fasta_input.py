"""An input format of your own: the length of each sequence in FASTA files, read in parallel.

fastmr run examples/fasta_input.py genes.fasta -o lengths
"""

import fastmr


class FastaInput(fastmr.InputFormat):
    """(name, sequence) pairs. A record is a line that starts with >, and the lines below it."""

    keyed = True
    splittable = True

    def read(self, split):
        # A record belongs to the split in which its first line starts.
        file, offset = split.open(), split.start
        if offset:
            file.seek(offset - 1)
            offset += len(file.readline()) - 1
        name, lines = None, []
        for line in file:
            starts_record = line.startswith(b">")
            if name is not None and starts_record:
                yield name, "".join(lines)
                name = None
            if name is None and offset >= split.end:
                return
            if starts_record:
                split.position, name, lines = offset, line[1:].strip().decode(), []
            elif name is not None:
                lines.append(line.strip().decode())
            offset += len(line)
        if name is not None:
            yield name, "".join(lines)


job = fastmr.Job(mapper=lambda pair: [(pair[0], len(pair[1]))], input_format=FastaInput())
