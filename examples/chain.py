"""Select, upper-case, sum and invert: four jobs and one shuffle, on lines of name TAB amount.

fastmr run examples/chain.py sales.tsv -o totals
"""

import fastmr

select = fastmr.Job(mapper=fastmr.Fields(key=0, value=1), reducers=0)
upper_case = fastmr.Job(mapper=lambda pair: [(pair[0].upper(), pair[1])], reducers=0)
total = fastmr.Job(reducer=fastmr.Sum())
invert = fastmr.Job(mapper=fastmr.Inverse(), reducers=0)

# The map-only jobs run inside the maps and reducers of `total`.
job = select.then(upper_case).then(total).then(invert)
