"""The fingerprint of code and the values that it has captured.

Whatever a module has under a name (a function, a class, a global) is an *entry*. It stands as that
name where it is used, and is digested once, by itself. So the order in which things are met does
not matter, and code that nothing refers to is never looked at.
"""

import os
import sys
from collections.abc import Callable, Iterable
from importlib.util import resolve_name
from pickle import PickleBuffer
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from fastmr import __version__
from fastmr.core.classes import is_built_in
from fastmr.core.errors import type_name
from fastmr.fingerprints.bytecode import Chain, Reading, read_code
from fastmr.fingerprints.digest import digest_of
from fastmr.fingerprints.origins import Origin, is_found_by_name, namespace_of, origin_of
from fastmr.fingerprints.uses import ANY_GLOBAL, ANY_MODULE, EVERYTHING, Use
from fastmr.fingerprints.values import describe_value, essentials

_ARGUMENTS = "argparse.Namespace"
_OWN = (Origin.SCRIPT, Origin.USER)

# A global of an imported module is made by source that is tracked as well. So one that is a model
# or a connection, too large or too odd to digest, can be left at its type.
_MOST_OBJECTS = 5_000
_MOST_BYTES = 32 << 20


class Fingerprint(NamedTuple):
    """`unknown` says what could not be described, in which case the `digest` is like no other.
    `uses` is what the code takes from modules, and `classes` are those that it can reach."""

    digest: str
    unknown: tuple[str, ...]
    uses: frozenset[Use]
    classes: tuple[type, ...]


def fingerprint(*objects: object) -> Fingerprint:
    return _Survey().fingerprint(objects)


class _TooLarge(BaseException):
    pass


class _Survey:
    def __init__(self) -> None:
        self._waiting: list[tuple[Chain, Callable[[], object], bool]] = []
        self._entered: set[Chain] = set()
        self._readings: dict[int, tuple[CodeType, Reading]] = {}
        self._names: set[str] = set()
        self._docstrings: set[str] = set()
        self._uses: set[Use] = set()
        self._classes: dict[int, type] = {}
        self._unknown: list[str] = []
        self._entry: Chain = ()
        self._allowance: int | None = None

    def fingerprint(self, objects: object) -> Fingerprint:
        digests = {}
        self._waiting.append(((), lambda: objects, False))
        while self._waiting:
            self._entry, content, is_imported = self._waiting.pop()
            self._allowance = _MOST_OBJECTS if is_imported else None
            try:
                digests[self._entry] = digest_of(content(), self._describe)
            except (Exception, _TooLarge):
                if not is_imported:
                    self._give_up("a value that is nested too deeply, or is being changed")
        if self._names & ANY_MODULE:
            self._uses.add(EVERYTHING)
        docstrings = self._docstrings if self._names & {"__doc__", "getdoc"} else None
        whole = digest_of((sys.version, __version__, sorted(digests.items()), docstrings))
        return Fingerprint(
            (os.urandom(16) if self._unknown else whole).hex(),
            tuple(dict.fromkeys(self._unknown)),
            frozenset(self._uses),
            tuple(self._classes.values()),
        )

    def _describe(self, value: Any) -> object:
        kind = type(value)
        if kind is FunctionType or issubclass(kind, type):
            return self._by_name(value) or self._definition(value)
        if issubclass(kind, ModuleType):
            return self._module(value)
        if kind is CodeType:
            self._uses.add(EVERYTHING)
            return self._read(value).digest
        if value is os.environ:
            return "os.environ"
        if self._allowance is not None:
            self._allowance -= 1
            if self._allowance < 0 or (kind is PickleBuffer and value.raw().nbytes > _MOST_BYTES):
                raise _TooLarge
        try:
            return describe_value(value)
        except Exception:
            if self._allowance is None:
                self._give_up(f"a {type_name(value)}")
            return kind

    def _give_up(self, what: str) -> None:
        self._unknown.append(f"{what} in {self._entry[-1]}" if self._entry else what)

    def _enter(self, key: Chain, content: Callable[[], object], *, is_imported: bool) -> Chain:
        if key not in self._entered:
            self._entered.add(key)
            self._waiting.append((key, content, is_imported))
        return key

    def _by_name(self, thing: Any) -> Chain | None:
        module, name = str(thing.__module__), thing.__qualname__
        if isinstance(thing, type) and is_built_in(thing):
            return module, name
        if not is_found_by_name(thing):
            return None
        origin = origin_of(module)
        if origin not in _OWN:
            return module, name
        if origin is Origin.USER:
            self._uses.add((module, name.partition(".")[0]))
        key = "definition", _steady(module), name
        return self._enter(key, lambda: self._definition(thing), is_imported=origin is Origin.USER)

    def _definition(self, thing: Any) -> object:
        if not isinstance(thing, type):
            return self._function(thing)
        self._classes[id(thing)] = thing
        self._docstrings.add(str(vars(thing).get("__doc__")))
        return thing.__qualname__, type(thing), thing.__bases__, essentials(thing)

    def _function(self, function: Any) -> object:
        home, code = function.__globals__.get("__name__"), function.__code__
        # These wrappers hold caches and tokens, which differ from one process to the next.
        if home == "fastmr.tasks.per_worker" and hasattr(function, "__wrapped__"):
            return home, function.__wrapped__
        if home == "functools" and hasattr(function, "registry"):
            return home, function.registry

        reading, cells = self._read(code), _cells_of(function)
        defaults = function.__defaults__, function.__kwdefaults__
        closure = self._taken(cells, reading.cells)
        if origin_of(home) not in _OWN:
            return reading.digest, defaults, closure, vars(function), home
        self._names |= reading.names
        self._docstrings.add(str(function.__doc__))
        for name, level in reading.imports:
            package = function.__globals__.get("__package__")
            if package or not level:
                self._uses.add((resolve_name("." * level + name, package), None))
        chains = reading.globals
        if reading.names & ANY_GLOBAL and any(chain[0] in ANY_GLOBAL for chain in chains):
            chains = {(name,) for name in function.__globals__ if not name.startswith("__")}
        used = self._taken(function.__globals__, chains)
        return function.__name__, reading.digest, defaults, closure, vars(function), used

    def _read(self, code: CodeType) -> Reading:
        if id(code) not in self._readings:
            self._readings[id(code)] = code, read_code(code)
        return self._readings[id(code)][1]

    def _taken(self, variables: dict[str, Any], chains: Iterable[Chain]) -> list[object]:
        """What each chain leads to. Of a module, or of parsed arguments, only that part counts."""
        taken: list[object] = []
        for chain in sorted(chain for chain in chains if chain[0] in variables):
            names, at = variables, 0
            while at + 1 < len(chain) and chain[at + 1] in (inner := _parts_of(names[chain[at]])):
                names, at = inner, at + 1
            taken.append((chain[: at + 1], self._variable(names, chain[at])))
        return taken

    def _variable(self, names: dict[str, Any], name: str) -> object:
        value, module = names[name], names.get("__name__")
        if not isinstance(module, str) or namespace_of(sys.modules.get(module)) is not names:
            return value
        is_imported = origin_of(module) is Origin.USER
        if is_imported:
            self._uses.add((module, name))
        key = "variable", _steady(module), name
        return self._enter(key, lambda: value, is_imported=is_imported)

    def _module(self, module: ModuleType) -> object:
        names = namespace_of(module)
        name = str(names.get("__name__"))
        if _is_library(module):
            return name
        self._uses.add((name, None))
        every = [(held,) for held in names if not held.startswith("__") or held == "__getattr__"]
        return _steady(name), self._taken(names, every)


def _steady(module: str) -> str:
    """A script is __main__ or __job__, by how it was started."""
    return "" if module.startswith("__") else module


def _is_library(module: ModuleType) -> bool:
    name = namespace_of(module).get("__name__")
    return origin_of(name) not in _OWN


def _parts_of(holder: Any) -> dict[str, Any]:
    kind = type(holder)
    if issubclass(kind, ModuleType):
        return {} if _is_library(holder) else namespace_of(holder)
    is_record = kind is SimpleNamespace or f"{kind.__module__}.{kind.__name__}" == _ARGUMENTS
    return vars(holder) if is_record else {}


def _cells_of(function: Any) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            cells[name] = cell.cell_contents
        except ValueError:  # It has not been assigned yet.
            continue
    cells.pop("__classdict__", None)  # Annotations see their class, and so its line number.
    return cells
