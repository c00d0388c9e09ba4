"""The options of KeyFieldBasedComparator and KeyFieldBasedPartitioner."""

import re

from fastmr.core.errors import BadSetting
from fastmr.operators.sort_keys import SortKey, parse_keys

_OPTION = re.compile(r"-k\s*(\S+)|-([nr]+)(?!\S)|(\S+)")


def parse_options(options: str, setting: str) -> list[SortKey]:
    """Hadoop passes over an unknown word, and then sorts wrongly. Here it is refused."""
    keys, letters = [], ""
    for key, flags, other in _OPTION.findall(options):
        if other or "b" in key:
            raise BadSetting(
                f"the setting {setting} is {options!r}, but takes only -k FIELD[.CHAR][nr]"
                "[,FIELD[.CHAR][nr]], -n and -r"
            )
        keys += [key] if key else []
        letters += flags
    try:
        return parse_keys(keys, letters) if keys or letters else []
    except ValueError as error:
        raise BadSetting(f"the setting {setting} is {options!r}: {error}") from None
