"""The highest price of each stock, from rows of symbol,date,price.

fastmr run examples/max_price.py prices.csv -o highest
"""

import fastmr


def price(row):
    symbol, _, close = row
    yield symbol, float(close)


def highest(symbol, prices):
    yield symbol, max(prices)


# The highest of some highest prices is the highest of all, so the reducer is its own combiner.
# reducer=fastmr.Max() does the same natively.
job = fastmr.Job(mapper=price, combiner=highest, reducer=highest, input_format=fastmr.CsvInput())
