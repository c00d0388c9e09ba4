"""Run a fuzz target with atheris, which follows the coverage of fastmr's Python code.

`.ci/sanitize --fuzz TARGET` follows native code too, and checks its use of memory. An input that
fails is saved as DIRECTORY/TARGET-crash-*. Once the fault is mended, move it to fuzz/found/TARGET/.
"""

import argparse
import sys
from pathlib import Path

import atheris

from fuzz import TARGETS, found_by, target


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=60, help="how long to run (60)")
    parser.add_argument("--directory", type=Path, default="build/corpus", help="for the inputs")
    arguments = parser.parse_args()

    with atheris.instrument_imports(include=["fastmr"]):
        chosen = target(arguments.target)
        seeds = [*chosen.seeds(), *found_by(arguments.target)]
        for seed in seeds:  # Modules that are imported at their first use get instrumented too.
            chosen.check(seed)
    corpus = arguments.directory / arguments.target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={arguments.seconds}", "-timeout=10", "-malloc_limit_mb=512"]
    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-", *limits], chosen.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
