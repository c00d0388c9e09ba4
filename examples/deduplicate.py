"""Keep the first of each set of equal lines, byte for byte, by file name and then in file order.

fastmr run examples/deduplicate.py lines.txt -o unique
"""

import fastmr


def place(line):
    context = fastmr.context()
    yield line, (context.input_file, context.position)


def earliest(line, places):
    yield line, next(places)  # Values come in input order.


# Bytes that end at LF alone, so that a CR, or text in any encoding, stays as it is.
exact_lines = fastmr.TextInput(encoding=None, line_end=b"\n")
firsts = fastmr.Job(mapper=place, combiner=earliest, reducer=earliest, input_format=exact_lines)
in_order = fastmr.Job(
    mapper=fastmr.Inverse(), reducer=lambda _, lines: [(next(lines), None)], total_order=True
)
job = firsts.then(in_order)
