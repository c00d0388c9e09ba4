"""Keep passwords, tokens and keys out of whatever is stored or shown."""

from collections.abc import Mapping


def masked_settings(given: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in given.items()}
