"""Run a command's job of built-in operators."""

import argparse

from fastmr import settings
from fastmr.cli.formats import text_output
from fastmr.cli.options import resources_of, settings_of
from fastmr.cli.reporter import Reporter
from fastmr.driver import Run
from fastmr.formats.base import InputFormat
from fastmr.operators.base import NativeMapper, NativeReducer
from fastmr.tasks.stage import Feed, Recipe


def run_native(
    arguments: argparse.Namespace,
    input_format: InputFormat,
    mapper: NativeMapper,
    reducer: NativeReducer,
) -> None:
    reporter = Reporter(arguments)
    with Run(None, settings_of(arguments), resources_of(arguments), [reporter]) as run:
        run.add_paths(arguments.inputs, Feed(input_format, mapper))
        recipe = Recipe(
            reducer=reducer,
            reducers=run.settings[settings.REDUCERS],
            output_format=text_output(arguments),
        )
        result = run.execute([recipe], run.directory(arguments.output, arguments.overwrite))
    reporter.finish(result)
