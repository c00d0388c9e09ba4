"""The same join with no shuffle, for when the customers fit in each worker's memory.

fastmr run examples/map_side_join.py orders.csv -o joined -files customers.csv#customers
"""

import csv

import fastmr


@fastmr.per_worker
def names(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return {row["id"]: row["name"] for row in csv.DictReader(file)}


def with_name(row):
    number, customer, amount = row
    name = names(fastmr.context().files["customers"]).get(customer)
    yield customer, (f"{number}:{amount}", name)


job = fastmr.Job(mapper=with_name, reducers=0, input_format=fastmr.CsvInput(header=True))
