"""Settings for publishing output, and for object stores."""

from fastmr.settings.table import SWITCH, add

MARK_SUCCESS = add(
    "mapreduce.fileoutputcommitter.marksuccessfuljobs", SWITCH, True, "Write `_SUCCESS`."
)
