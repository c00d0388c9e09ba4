"""Tell fastmr's counters from the user's, which may have the same names."""

from collections import defaultdict
from contextlib import suppress

from fastmr.counters import Amount, Counters, built_in_group


def built_in(counters: Counters) -> defaultdict[str, Amount]:
    """By name, and 0 for one that is missing."""
    found = {name: amount for (group, name), amount in counters.items() if _is_ours(group, name)}
    return defaultdict(int, found)


def users(counters: Counters) -> list[tuple[str, str, Amount]]:
    return [(*counter, amount) for counter, amount in counters.items() if not _is_ours(*counter)]


def _is_ours(group: str, name: str) -> bool:
    with suppress(KeyError):
        return built_in_group(name) == group
    return False
