"""Hadoop's configuration files, and the ${variables} in their values."""

import os
import re
from collections.abc import Iterable, Mapping
from xml.etree import ElementTree

from fastmr.core.errors import BadSetting, MissingInput

_VARIABLE = re.compile(r"\$\{([^}$ ]+)\}")
_DEEPEST = 20
_LONGEST_VALUE = 1 << 20


def read_configuration(paths: Iterable[str], defined: Mapping[str, object]) -> dict[str, str]:
    """A later file wins, except over a final property. `defined` wins over all, in variables."""
    values: dict[str, str] = {}
    final: set[str] = set()
    for path in paths:
        for element in _root(path).iter("property"):
            name, value, is_final = (
                element.findtext(part, element.get(part)) for part in ("name", "value", "final")
            )
            if not (name and name.strip()):
                raise BadSetting(f"{path} has a property with no name")
            if value is not None and name.strip() not in final:
                values.pop(name.strip(), None)
                values[name.strip()] = value
            if (is_final or "").strip() == "true":
                final.add(name.strip())
    known = {**values, **{name: str(value) for name, value in defined.items()}}
    return {name: _expanded(name, value, known) for name, value in values.items()}


def _root(path: str) -> ElementTree.Element:
    try:
        root = ElementTree.parse(path).getroot()
    except FileNotFoundError:
        raise MissingInput(f"the configuration {path} does not exist") from None
    except ElementTree.ParseError as error:
        raise BadSetting(f"the configuration {path} is not XML: {error}") from None
    if root.tag != "configuration":
        raise BadSetting(f"{path} starts with <{root.tag}>, but Hadoop's with <configuration>")
    if root.find(".//{http://www.w3.org/2001/XInclude}include") is not None:
        raise BadSetting(f"{path} includes another file. Give each with its own -conf")
    return root


def _expanded(name: str, value: str, known: Mapping[str, str]) -> str:
    def lookup(found: re.Match[str]) -> str:
        if not found[1].startswith("env."):
            return known.get(found[1], found[0])
        variable, has_default, default = found[1].removeprefix("env.").partition("-")
        setting = os.environ.get(variable.removesuffix(":"))
        if setting is None or (variable.endswith(":") and not setting):
            return default if has_default else found[0]
        return setting

    for _ in range(_DEEPEST):
        value, before = _VARIABLE.sub(lookup, value), value
        if value == before:
            return value
        if len(value) > _LONGEST_VALUE:
            break
    raise BadSetting(f"the variables in the setting {name} never end")
