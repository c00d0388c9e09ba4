"""Settings for publishing output, and for object stores."""

from fastmr.settings.table import SWITCH, add

MARK_SUCCESS = add(
    "mapreduce.fileoutputcommitter.marksuccessfuljobs", SWITCH, True, "Write `_SUCCESS`."
)
DROP_PARTITIONS = add(
    "fastmr.overwrite.drop.partitions",
    SWITCH,
    False,
    "An overwrite drops the `name=value` directories that the new run does not write. Otherwise "
    "they are kept.",
)
