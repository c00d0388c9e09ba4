"""Refuse a job that makes no sense when it is described, not when it runs."""

import re
from collections.abc import Mapping
from typing import Any

from fastmr.core.errors import shown
from fastmr.core.ordering import Order
from fastmr.formats.output import OutputFormat
from fastmr.operators.base import BuiltInReducer


def check_instance(role: str, given: object, kind: type) -> None:
    if given is not None and not isinstance(given, kind):
        hint = f". Write {given.__name__}()" if isinstance(given, type) else ""
        raise TypeError(f"{role} must be an {kind.__name__}, not {shown(given)}{hint}")


def check_function(role: str, given: object) -> None:
    if given is not None and not callable(given):
        raise TypeError(f"{role} must be a function, not {shown(given)}")


def check_code(role: str, code: object, user_class: type, built_in: type) -> None:
    if isinstance(code, type):
        if issubclass(code, built_in) or code.__module__.startswith("fastmr.operators"):
            raise TypeError(f"the {role} is the class {code.__name__}. Write {code.__name__}()")
        fits = issubclass(code, user_class)
    else:
        fits = code is None or callable(code) or isinstance(code, user_class | built_in)
    if not fits:
        raise TypeError(
            f"the {role} must be a function, a fastmr.{user_class.__name__} or a built-in {role}, "
            f"not {shown(code)}"
        )


def check_combiner(combiner: object, reducer: object) -> None:
    if isinstance(combiner, BuiltInReducer) and not combiner.can_combine:
        raise ValueError(
            f"{combiner!r} would be wrong as a combiner, since it may run any number of "
            "times. Make it the reducer, and it combines on the map side by itself"
        )
    if combiner is not None and isinstance(reducer, BuiltInReducer) and reducer.tags_inputs:
        raise ValueError(f"{reducer!r} cannot have a combiner")


def check_outputs(outputs: Mapping[str, OutputFormat]) -> None:
    for name, output_format in outputs.items():
        if not (isinstance(name, str) and re.fullmatch(r"[^\W_]\w*", name)) or name == "part":
            raise ValueError(
                f"an output's name is made of letters, digits and _, and is not part or {name!r}"
            )
        check_instance(f"the output {name}", output_format or "", OutputFormat)


def checked_order(group_fields: Any, descending: Any, sort_key: Any, group_key: Any) -> Order:
    check_function("sort_key", sort_key)
    check_function("group_key", group_key)
    if group_fields is not None and not (isinstance(group_fields, int) and group_fields > 0):
        raise ValueError(f"group_fields must be a whole number from 1, not {group_fields!r}")
    if descending is not True:
        listed = [] if descending in (None, False) and type(descending) is not int else descending
        listed = [listed] if isinstance(listed, int) else list(listed)
        if not all(type(position) is int and position >= 0 for position in listed):
            raise ValueError(f"descending is True, or positions from 0, not {descending!r}")
        descending = tuple(sorted(set(listed)))
    if (sort_key or group_key) and (group_fields or descending not in ((), True)):
        raise ValueError(
            "sort_key and group_key take the place of group_fields and of positions in descending"
        )
    return Order(group_fields, descending, sort_key, group_key)
