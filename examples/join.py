"""Give each order its customer's name: python examples/join.py orders.csv customers.csv joined"""

import sys

import fastmr


def order(row):
    number, customer, amount = row
    yield customer, f"{number}:{amount}"


def customer(row):
    yield row[0], row[1]


if __name__ == "__main__":
    orders, customers, output = sys.argv[1:]
    rows = fastmr.CsvInput(header=True)
    inputs = [
        fastmr.Input(orders, rows, mapper=order),
        fastmr.Input(customers, rows, mapper=customer),
    ]
    fastmr.Job(reducer=fastmr.Join(how="left")).run(inputs, output)
