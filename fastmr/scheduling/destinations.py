"""Choose the committer for a job's output directory."""

from collections.abc import Mapping
from typing import Any

from fastmr.scheduling.committer import Committer, DirectoryCommitter
from fastmr.settings import MARK_SUCCESS, Settings


def committer_for(
    output: str, overwrite: bool, settings: Settings, storage_options: Mapping[str, Any] | None
) -> Committer:
    return DirectoryCommitter(output, overwrite=overwrite, mark_success=settings[MARK_SUCCESS])
