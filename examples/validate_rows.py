"""Keep the valid lines of name TAB age, and put the others aside with their places and reasons.

fastmr run examples/validate_rows.py people.tsv -o checked
"""

import fastmr


def check(line):
    name, _, age = line.partition("\t")
    if name and age.isdecimal():
        yield name, int(age)
    else:
        context, reason = fastmr.context(), "bad age" if name else "no name"
        context.increment(reason, group="Rejected")
        context.write((context.position, reason), line, output="rejected")


job = fastmr.Job(mapper=check, reducers=0, outputs={"rejected": fastmr.TextOutput()})
