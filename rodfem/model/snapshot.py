"""Copies of the user's functions and loads, with all that they read.

A result calls them again, whenever it is asked for more or is refined. By then a loop may have given its variables
other values. The standard library copies neither functions nor classes, and pickling them fails on any open file.
"""

import dis
import sys
from abc import ABCMeta
from argparse import Namespace
from collections.abc import Iterator, Mapping
from copy import copy
from functools import lru_cache, partial
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from rodfem.algebra import Array
from rodfem.model.loads import Load
from rodfem.model.outline import Outline
from rodfem.model.problem import Problem
from rodfem.values.checks import Immutable
from rodfem.values.expressions import Parameter, Value
from rodfem.values.probing import Probe
from rodfem.values.quantity import Quantity
from rodfem.values.readings import Readings

PLAIN = (bool, int, float, complex, str, bytes, np.generic, type(None))
HOLDERS = (SimpleNamespace, Namespace, np.vectorize)  # of libraries, with no more than what the user put in
_arrays: WeakValueDictionary[int, Array] = WeakValueDictionary()  # the latest copy of each, for results to share


def fresh_readings(problem: Problem) -> Readings:
    """For an analysis that starts from a problem."""
    readings = Readings()
    readings.snapshot = Snapshot(problem)
    return readings


class Snapshot(Mapping[int, Any]):
    """The copies, by the `id` of their originals. Parameters, and the objects of other libraries, are shared."""

    def __init__(self, problem: Problem) -> None:
        self._copies: dict[int, Any] = {}
        self._originals: list[object] = []  # kept alive, so that no other object gets the id of one
        self._data: list[tuple[str, Any]] = []  # each number and array that was met, by the name of its variable
        self._problem = problem
        self._copy(problem, "")

    def __getitem__(self, key: int) -> Any:
        return self._copies[key]

    def __iter__(self) -> Iterator[int]:
        return iter(self._copies)

    def __len__(self) -> int:
        return len(self._copies)

    def get(self, key: int, default: Any = None) -> Any:
        return self._copies.get(key, default)

    def changed_variable(self) -> str | None:
        """The name of one that has another value by now."""
        for (name, then), (_, now) in zip(self._data, Snapshot(self._problem)._data, strict=False):
            if then is not now and not _equal(then, now):
                return name
        return None

    def _keep[Thing](self, original: object, duplicate: Thing) -> Thing:
        self._copies[id(original)] = duplicate
        self._originals.append(original)
        return duplicate

    def _copy(self, thing: Any, name: str) -> Any:
        if isinstance(thing, PLAIN):
            self._data.append((name, thing))
            return thing
        if id(thing) in self._copies:
            return self._copies[id(thing)]
        if isinstance(thing, Immutable | Value | Quantity | Outline) and _is_ours(type(thing)):
            self._look_inside(thing)
            return thing
        if isinstance(thing, type):
            return self._class(thing) if _can_rebuild(thing) else thing
        if callable(thing) and (duplicate := self._callable(thing, name)) is not None:
            return duplicate
        if isinstance(thing, list | tuple | dict | set):
            return self._container(thing, name)
        if isinstance(thing, (Load, *HOLDERS)) or _is_users(type(thing).__module__):
            return self._instance(thing)
        if hasattr(type(thing), "__array__") and hasattr(thing, "copy") and not isinstance(thing, np.memmap):
            return self._array(thing, name)
        return thing

    def _look_inside(self, part: object) -> None:
        """A part of the model cannot change, but the functions and loads in it can."""
        self._keep(part, part)
        if isinstance(part, Parameter) or (isinstance(part, Quantity) and part.fixed is not None):
            return
        for attribute in vars(part).values():
            entries = attribute if isinstance(attribute, list | tuple) else (attribute,)
            for entry in entries:
                if callable(entry) or isinstance(entry, Immutable | Value | Load | Outline):
                    self._copy(entry, "")

    def _callable(self, thing: Any, name: str) -> Any:
        if isinstance(thing, FunctionType):
            is_local = "<" in thing.__qualname__
            return self._function(thing) if is_local or _is_users(thing.__module__) else thing
        if isinstance(thing, MethodType):
            return self._keep(thing, MethodType(self._copy(thing.__func__, name), self._copy(thing.__self__, name)))
        if isinstance(thing, BuiltinMethodType) and isinstance(thing.__self__, list | dict | np.ndarray):
            return self._keep(thing, getattr(self._copy(thing.__self__, name), thing.__name__))
        if isinstance(thing, partial):
            function, arguments, keywords = self._copy((thing.func, thing.args, thing.keywords), name)
            return self._keep(thing, partial(function, *arguments, **keywords))
        if isinstance(thing, Probe):
            return self._keep(thing, thing.with_values(self._array(thing.values, "a DOLFINx function")))
        return None

    def _function(self, function: FunctionType) -> FunctionType:
        code = function.__code__
        namespace = function.__globals__
        if id(namespace) not in self._copies:
            self._keep(namespace, {name: value for name, value in namespace.items() if name.startswith("__")})
        variables = self._copies[id(namespace)]

        cells = function.__closure__ or ()
        new_cells = {id(cell) for cell in cells if id(cell) not in self._copies}
        closure = tuple(self._keep(cell, CellType()) if id(cell) in new_cells else self[id(cell)] for cell in cells)
        duplicate = self._keep(function, FunctionType(code, variables, function.__name__, None, closure))
        duplicate.__defaults__ = self._copy(function.__defaults__, f"a default of {function.__name__}")
        duplicate.__kwdefaults__ = self._copy(function.__kwdefaults__, f"a default of {function.__name__}")
        self._copy_attributes(function, duplicate)

        loaded, attributes = _names(code)
        if loaded & {"eval", "globals"}:
            loaded = frozenset(namespace)
        for name in sorted(loaded & namespace.keys()):
            variables[name] = self._variable(namespace[name], name, attributes)
        for name, cell, own in zip(code.co_freevars, cells, closure, strict=True):
            if cell != CellType():  # else its variable has no value yet
                own.cell_contents = self._variable(cell.cell_contents, name, attributes)
        return duplicate

    def _variable(self, value: Any, name: str, attributes: frozenset[str]) -> Any:
        """Of a module of the user's, only those `attributes` are copied that a function may read."""
        if not isinstance(value, ModuleType) or not _is_users(value.__name__):
            return self._copy(value, name)
        if id(value) not in self._copies:
            module = self._keep(value, ModuleType(value.__name__))
            vars(module)["__getattr__"] = partial(getattr, value)  # all else comes from the original

        copied = vars(self[id(value)])
        for attribute in sorted(attributes & vars(value).keys() - copied.keys()):
            copied[attribute] = None  # modules may import each other
            copied[attribute] = self._variable(vars(value)[attribute], f"{name}.{attribute}", attributes)
        return self[id(value)]

    def _class(self, kind: type) -> type:
        bases = tuple(self._copy(base, "") for base in kind.__bases__)
        if id(kind) in self._copies:  # a method of a base has named it
            return self._copies[id(kind)]
        duplicate = self._keep(kind, type(kind)(kind.__name__, bases, {"__module__": kind.__module__}))
        for name, value in vars(kind).items():
            if isinstance(value, property):
                setattr(duplicate, name, property(*self._copy((value.fget, value.fset), name)))
            elif isinstance(value, staticmethod | classmethod):
                setattr(duplicate, name, type(value)(self._copy(value.__func__, name)))
            elif name not in ("__dict__", "__weakref__", "_abc_impl"):
                setattr(duplicate, name, self._copy(value, name))
        return duplicate

    def _instance(self, thing: Any) -> Any:
        if not _can_rebuild(type(thing)):
            if not hasattr(thing, "__dict__"):
                return self._slotted(thing)
            duplicate = self._keep(thing, copy(thing))
        else:
            kind = self._copy(type(thing), "")
            if id(thing) in self._copies:  # a method has named it
                return self._copies[id(thing)]
            duplicate = self._keep(thing, object.__new__(kind))
        if duplicate is not thing:
            self._copy_attributes(thing, duplicate)
        return duplicate

    def _slotted(self, thing: Any) -> Any:
        duplicate = self._keep(thing, copy(thing))
        for name in getattr(thing, "__slots__", ()):
            if hasattr(thing, name):
                object.__setattr__(duplicate, name, self._copy(getattr(thing, name), name))
        return duplicate

    def _copy_attributes(self, original: object, duplicate: object) -> None:
        vars(duplicate).update({name: self._copy(value, name) for name, value in vars(original).items()})

    def _container(self, thing: list[Any] | tuple[Any, ...] | dict[Any, Any] | set[Any], name: str) -> Any:
        if isinstance(thing, set):
            return self._keep(thing, copy(thing))
        if isinstance(thing, tuple):
            entries = [self._copy(entry, name) for entry in thing]
            unchanged = all(entry is original for entry, original in zip(entries, thing, strict=True))
            return thing if unchanged else tuple.__new__(type(thing), entries)
        duplicate = self._keep(thing, copy(thing))
        items = thing.items() if isinstance(thing, dict) else enumerate(thing)
        for key, entry in items:
            duplicate[key] = self._copy(entry, name)
        return duplicate

    def _array(self, array: Any, name: str) -> Any:
        """Copy an array, or a table such as those of pandas. Results share the copy of an array that is unchanged."""
        if type(array) is not np.ndarray:
            duplicate = array.copy()
        else:
            duplicate = _arrays.get(id(array))
            if duplicate is None or not _equal(array, duplicate):
                duplicate = _arrays[id(array)] = array.copy()

        self._data.append((name, duplicate))
        if isinstance(array, np.ndarray) and array.dtype == object:
            self._copy(array.tolist(), name)
        return self._keep(array, duplicate)


def _equal(first: Array | float, second: Array | float) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    return first.dtype == second.dtype and np.array_equal(first, second, equal_nan=first.dtype.kind in "fc")


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("rodfem.")


def _is_users(module: str | None) -> bool:
    """Whether a module is neither Python's own nor installed."""
    package = (module or "").partition(".")[0]
    if package == "rodfem" or package in sys.stdlib_module_names:
        return False
    return "-packages" not in (getattr(sys.modules.get(package), "__file__", None) or "")


def _can_rebuild(kind: type) -> bool:
    """Whether it is a class of the user's whose instances are no more than their attributes."""
    users = _is_users(kind.__module__) or (issubclass(kind, Load) and not _is_ours(kind))
    special = any(vars(base).get("__slots__") or "__init_subclass__" in vars(base) for base in kind.__mro__[:-1])
    return users and type(kind) in (type, ABCMeta) and kind.__new__ is object.__new__ and not special


@lru_cache(1024)
def _names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The global variables that a function and those inside it read, and all names in them."""
    loaded = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_loaded, inner_names = _names(constant)
            loaded |= inner_loaded
            names |= inner_names
    return frozenset(loaded), frozenset(names)
