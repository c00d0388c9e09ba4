"""Hadoop MapReduce's model and guarantees, on one native core and within one memory budget."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastmr.cli.tool import main as main
    from fastmr.counters import Counters as Counters
    from fastmr.driver import Result as Result
    from fastmr.errors import JobFailed as JobFailed
    from fastmr.errors import Notice as Notice
    from fastmr.formats.csv import CsvInput as CsvInput
    from fastmr.formats.pairs import PairsInput as PairsInput
    from fastmr.formats.pairs import PairsOutput as PairsOutput
    from fastmr.formats.partitioned import PartitionedOutput as PartitionedOutput
    from fastmr.formats.text import KeyValueTextInput as KeyValueTextInput
    from fastmr.formats.text import TextInput as TextInput
    from fastmr.formats.text_output import TextOutput as TextOutput
    from fastmr.job import Input as Input
    from fastmr.job import Job as Job
    from fastmr.library.sorting import Sorter as Sorter
    from fastmr.library.sorting import groupby as groupby
    from fastmr.library.sorting import merge as merge
    from fastmr.library.sorting import sorted as sorted
    from fastmr.operators.aggregators import Count as Count
    from fastmr.operators.aggregators import Max as Max
    from fastmr.operators.aggregators import Mean as Mean
    from fastmr.operators.aggregators import Min as Min
    from fastmr.operators.aggregators import Sum as Sum
    from fastmr.operators.joins import Cogroup as Cogroup
    from fastmr.operators.joins import Join as Join
    from fastmr.operators.mappers import Fields as Fields
    from fastmr.operators.mappers import Inverse as Inverse
    from fastmr.operators.mappers import Matches as Matches
    from fastmr.operators.mappers import Words as Words
    from fastmr.operators.reducers import Aggregator as Aggregator
    from fastmr.operators.reducers import Distinct as Distinct
    from fastmr.operators.reducers import Top as Top
    from fastmr.tasks.classes import Mapper as Mapper
    from fastmr.tasks.classes import Reducer as Reducer
    from fastmr.tasks.context import Context as Context
    from fastmr.tasks.context import context as context
    from fastmr.tasks.per_worker import per_worker as per_worker

__version__ = "0.1.0"

# Names are imported when first used, so that each command and worker loads only what it needs.
_PUBLIC = {
    "cli.tool": ["main"],
    "counters": ["Counters"],
    "driver": ["Result"],
    "errors": ["JobFailed", "Notice"],
    "formats.csv": ["CsvInput"],
    "formats.pairs": ["PairsInput", "PairsOutput"],
    "formats.partitioned": ["PartitionedOutput"],
    "formats.text": ["KeyValueTextInput", "TextInput"],
    "formats.text_output": ["TextOutput"],
    "job": ["Input", "Job"],
    "library.sorting": ["Sorter", "groupby", "merge", "sorted"],
    "operators.aggregators": ["Count", "Max", "Mean", "Min", "Sum"],
    "operators.joins": ["Cogroup", "Join"],
    "operators.mappers": ["Fields", "Inverse", "Matches", "Words"],
    "operators.reducers": ["Aggregator", "Distinct", "Top"],
    "tasks.classes": ["Mapper", "Reducer"],
    "tasks.context": ["Context", "context"],
    "tasks.per_worker": ["per_worker"],
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names}

if not TYPE_CHECKING:
    # `import *` must not replace the built-in sorted(), or a script's own main().
    __all__ = [name for name in _MODULES if name not in ("sorted", "main")]

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'fastmr' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"fastmr.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*_MODULES, "__version__"]
