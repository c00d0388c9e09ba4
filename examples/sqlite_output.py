"""An output format of your own, with its own commit: word counts into a table of SQLite.

Each attempt writes a database beside the target. The rows of those that won replace the table's in
one transaction, so a job that fails changes nothing.

python examples/sqlite_output.py --database counts.db books/ -o done
"""

import argparse
import os
import shutil
import sqlite3
from contextlib import closing

import fastmr

TABLE = "CREATE TABLE IF NOT EXISTS counts (word TEXT, count INTEGER)"
INSERT = "INSERT INTO counts VALUES (?, ?)"


class SqliteOutput(fastmr.OutputFormat):
    def __init__(self, database):
        self.database = database
        self.staging = f"{database}.staging"

    # In the tasks:

    def open(self, path, attempt):
        self.part = sqlite3.connect(os.path.join(self.staging, attempt))
        self.part.execute(TABLE)

    def write(self, key, value):
        self.part.execute(INSERT, (key, value))

    def close(self):
        self.part.commit()
        self.part.close()

    # In the driver:

    def setup_job(self, output):
        os.makedirs(self.staging, exist_ok=True)

    def commit_job(self, attempts):
        with closing(sqlite3.connect(self.database)) as target, target:
            target.execute(TABLE)
            target.execute("DELETE FROM counts")
            for attempt in attempts:
                with closing(sqlite3.connect(os.path.join(self.staging, attempt))) as part:
                    target.executemany(INSERT, part.execute("SELECT * FROM counts"))
        shutil.rmtree(self.staging)

    def abort_job(self):
        shutil.rmtree(self.staging, ignore_errors=True)


def job_of(arguments):
    output_format = SqliteOutput(arguments.database)
    return fastmr.Job(mapper=fastmr.Words(), reducer=fastmr.Sum(), output_format=output_format)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--database", required=True)
    fastmr.main(job_of, parser)
