"""Turn an attempt's exception into the report that the scheduler judges."""

import re
import traceback

from fastmr.core.errors import BadInput, CommandFailed, DamagedData
from fastmr.tasks.exhaustion import file_without_room
from fastmr.tasks.reports import ERROR, LOST_INPUT, Failure
from fastmr.tasks.stage import Attempt
from fastmr.tracebacks import describe


def as_failure(attempt: Attempt, error: BaseException) -> Failure:
    message = describe(error)
    lost = error.path if isinstance(error, DamagedData) else ""
    # Addresses of objects and paths of our own files differ between attempts.
    signature = re.sub(r"0x[0-9a-f]+|\S*attempt_\w+(/|\S*\.sp(ill|ool))", "", message)
    return Failure(
        attempt,
        message,
        "".join(traceback.format_exception(error)),
        cause=LOST_INPUT if lost else ERROR,
        signature=None if isinstance(error, CommandFailed) else signature,
        final=isinstance(error, BadInput),
        lost=lost,
        full=file_without_room(error),
        error=error,
    )
