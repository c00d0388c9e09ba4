"""Run the fastmr.Job that a Python file names `job`.

The file is not run as __main__, and can import the modules beside it.

  fastmr run examples/wordcount.py books/ -o counts/ -D my.setting=1
"""

import argparse
import dataclasses
import os
import sys
import types

from fastmr.cli import options
from fastmr.errors import JobFailed
from fastmr.formats.text import DecodedInput, TextInput
from fastmr.job import Job, run_job
from fastmr.operators.base import NativeMapper


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.py", help="a file with job = fastmr.Job(...) in it")
    options.add_paths(parser)
    options.add_text_options(parser)
    options.add_job_options(parser)


def run(arguments: argparse.Namespace) -> None:
    job = _with_text_options(_load(arguments.file), arguments)
    reporter = options.Reporter(arguments.quiet)
    result = run_job(
        job,
        arguments.inputs,
        arguments.output,
        options.resources_of(arguments),
        options.settings_of(arguments),
        arguments.overwrite,
        reporter,
    )
    reporter.finish(result)


def _load(path: str) -> Job:
    import cloudpickle

    with open(path, "rb") as file:
        source = file.read()
    # Workers cannot import this module, so its code reaches them by value, as a script's does.
    module = sys.modules["__job__"] = types.ModuleType("__job__")
    module.__file__ = os.path.abspath(path)
    cloudpickle.register_pickle_by_value(module)
    sys.path.insert(0, os.path.dirname(module.__file__))
    sys.argv[:] = [path]
    try:
        exec(compile(source, module.__file__, "exec"), vars(module))
    except Exception as error:
        from fastmr.tasks.failures import describe

        raise JobFailed(f"while loading {path}:\n{describe(error)}") from None
    job = getattr(module, "job", None)
    if not isinstance(job, Job):
        raise JobFailed(f"{path} has to set job = fastmr.Job(...) at its top level")
    return job


def _with_text_options(job: Job, arguments: argparse.Namespace) -> Job:
    if not (decoding := options.decoding_of(arguments)):
        return job
    default = job.mapper.default_format() if isinstance(job.mapper, NativeMapper) else TextInput()
    input_format = job.input_format or default
    if not isinstance(input_format, DecodedInput):
        raise JobFailed("--encoding, --errors and --bytes do not apply to the job's input format")
    return dataclasses.replace(
        job,
        input_format=input_format.with_decoding(**decoding),
        output_format=job.output_format or options.text_output(arguments),
    )
