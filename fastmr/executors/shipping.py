"""A stage's way to the workers: one file, pickled by value where its code cannot be imported."""

import inspect
import io
import marshal
from collections.abc import Iterator
from types import CodeType
from typing import Any

import cloudpickle

from fastmr.core.classes import ClassTable
from fastmr.core.errors import FastmrError, type_name
from fastmr.tasks.stage import Stage


def ship(stage: Stage, classes: ClassTable, path: str) -> None:
    """Write the stage and then its classes, which `classes` learns on the way."""

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, candidate: object) -> Any:
            if isinstance(candidate, CodeType):
                # cloudpickle drops the file's name, which tracebacks need.
                return marshal.loads, (marshal.dumps(candidate),)
            classes.number_of(candidate)
            return super().reducer_override(candidate)

    with open(path, "wb") as file:
        # One pickler for both, so that the second pickle's classes are the first one's.
        pickler = Pickler(file)
        try:
            pickler.dump(stage)
            pickler.dump(list(classes.classes))
        except OSError:
            raise
        except Exception as error:
            raise FastmrError(
                f"{_culprit(stage)} cannot be pickled, so the job cannot be sent to its workers: "
                f"{error}. Create it in a @fastmr.per_worker function or in setup()"
            ) from None


def _culprit(stage: Stage) -> str:
    parts = [
        *((f"the {role}", code) for role, code in stage.recipe.code(stage.feeds)),
        *((f"the setting {name}", value) for name, value in stage.settings.items()),
    ]
    for role, part in parts:
        if not _can_be_pickled(part):
            trail = list(_trail(part, set()))
            return f"{' -> '.join(trail)}, which {role} uses," if trail else role
    return "a part of the job"


def _trail(holder: Any, seen: set[int]) -> Iterator[str]:
    """The names that lead from `holder` to something that cannot be pickled."""
    seen.add(id(holder))
    for name, held in _held_by(holder).items():
        if id(held) not in seen and not _can_be_pickled(held):
            deeper = list(_trail(held, seen))
            yield name if deeper else f"{name} (a {type_name(held)})"
            yield from deeper
            return


def _held_by(holder: Any) -> dict[str, Any]:
    if inspect.isfunction(holder):
        found = inspect.getclosurevars(holder)
        return {**found.globals, **found.nonlocals}
    if inspect.ismethod(holder):
        return {"self": holder.__self__}
    attributes = getattr(holder, "__dict__", {})
    own = {name: held for name, held in attributes.items() if name[:2] != "__" or callable(held)}
    of_class = inspect.isclass(holder) or _can_be_pickled(type(holder))
    return own if of_class else {**own, type(holder).__name__: type(holder)}


def _can_be_pickled(part: object) -> bool:
    try:
        cloudpickle.dump(part, io.BytesIO())
    except Exception:
        return False
    return True
