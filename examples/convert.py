"""Convert lines of name TAB amount to Parquet or a SequenceFile, in a map-only job.

fastmr run examples/convert.py sales.tsv -o sales-parquet
fastmr run examples/convert.py sales.tsv -o seq --output-format sequence --output-compression gzip
"""

import fastmr


def parse(line):
    name, amount = line.split("\t")
    yield name, int(amount)


job = fastmr.Job(
    mapper=parse, reducers=0, output_format=fastmr.ParquetOutput(columns=["name", "amount"])
)
