"""What the name of a file or directory says about it."""

import re

_PARTITION = re.compile(r"[^=_.][^=]*=.*", re.DOTALL)


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def is_partition(name: str) -> bool:
    """Whether a directory is named name=value, as Hive, Spark and PartitionedOutput name them."""
    return bool(_PARTITION.fullmatch(name))
