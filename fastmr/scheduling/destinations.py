"""Choose the committer for a job's output directory."""

from collections.abc import Mapping
from typing import Any

from fastmr.scheduling.committer import Committer
from fastmr.scheduling.directory_committer import DirectoryCommitter
from fastmr.scheduling.overwriting import Rules
from fastmr.settings import DROP_PARTITIONS, MARK_SUCCESS, Settings


def committer_for(
    output: str, overwrite: bool, settings: Settings, storage_options: Mapping[str, Any] | None
) -> Committer:
    rules = Rules(overwrite, settings[MARK_SUCCESS], settings[DROP_PARTITIONS])
    return DirectoryCommitter(output, rules)
