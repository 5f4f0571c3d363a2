"""Follow what a function reads, through the functions that it calls and the objects that it holds.

A path from a variable is followed exactly. An object that is passed on, such as `self`, may meet
any code, so every path of attributes in all the code that was found is tried on it. This can find
more than the function reads, and that costs only time.
"""

import builtins
import functools
import io
import operator
import os
import re
import site
import sys
import sysconfig
import weakref
from collections import deque
from collections.abc import Callable, Iterator, MappingView
from contextvars import ContextVar
from dataclasses import dataclass, is_dataclass
from pathlib import Path as FilePath
from types import (
    BuiltinFunctionType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    NoneType,
)
from typing import Any

import numpy as np

from ..core import Node, Primitive
from .bytecode import LENGTH, Path, reads_of

MISSING = object()
IMMUTABLE = (NoneType, int, float, complex, str, bytes, range, np.number, np.bool_, np.dtype)
COLLECTIONS = (list, dict, set, deque, MappingView, MappingProxyType)

_FOLDERS = [sysconfig.get_path("stdlib"), site.getusersitepackages()]
_FOLDERS += [folder for folder in site.getsitepackages() if folder.endswith("-packages")]
_LIBRARIES = ("<frozen", *(f"{x}{os.sep}" for x in [*_FOLDERS, FilePath(__file__).parents[1]]))

_ONLY_WRITES = {"append", "appendleft", "extend", "add", "update", "clear"}
_LAYOUT = {"shape", "ndim", "size", "dtype", LENGTH}
# Python calls these methods without the code naming them.
_IMPLICIT = re.compile(
    r"__([ri]?(add|sub|mul|matmul|truediv|floordiv|mod|pow|and|or|xor)|neg|abs|[lg][te]|call"
    r"|get(item|attr|attribute)?|missing|contains|iter|next|len|bool|float|int|index|enter|array)__"
)
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_READ_ANY_ATTRIBUTE = {"getattr", "hasattr", "vars", "attrgetter", "methodcaller", "asdict"}
_READ_ANY_ATTRIBUTE |= {"astuple", "getmembers"}
_READ_A_FILE = {"read_text", "read_bytes", "readline", "readlines"}
# What these give depends on something that no snapshot holds.
_READ_THE_WORLD = re.compile(
    r"time\.|(builtins|_?io)\.(open|input|eval|exec|globals)$|os\.getenv|datetime\.date(time)?$"
    r"|numpy\.(load|loadtxt|genfromtxt|fromfile)$|pandas[\w.]*\.read_|cupy\.random|uuid\."
)


@dataclass(frozen=True, eq=False)
class Place:
    """An attribute or an item of an object, and what it held when it was found."""

    owner: Any
    key: Any
    is_attribute: bool
    read: Callable[[], Any]
    value: Any

    @classmethod
    def of(cls, owner: Any, key: Any, is_attribute: bool = True) -> "Place":
        """The place as it is now. It may be empty."""
        get: Any = (getattr, owner) if is_attribute else (owner.get,)
        read = functools.partial(*get, key, MISSING)
        return cls(owner, key, is_attribute, read, read())

    def restore(self) -> None:
        """Put back what it held."""
        if self.value is MISSING:
            (delattr if self.is_attribute else operator.delitem)(self.owner, self.key)
        elif self.key is not None or not self.is_attribute:
            (setattr if self.is_attribute else operator.setitem)(self.owner, self.key, self.value)


class Captured:
    """All that some functions and objects can reach."""

    def __init__(self, *roots: Any) -> None:
        self.places: dict[tuple[int, Any, bool], Place] = {}
        self.collections: list[Any] = []  # lists, dicts and sets that are read whole
        self.arrays: list[Any] = []  # NumPy's, and those of any other library
        self.objects: dict[int, Any] = {}  # everything that was reached
        self.names: set[str] = set()  # of the attributes, modules and library functions in use
        self.is_complete = True  # False if it reads a clock, a file or an iterator

        self._own_packages = {_package(root) for root in roots} - {"minigraph", "numpy"}
        self._passed_on: list[Any] = []
        self._paths: dict[str, set[Path]] = {}  # by their first attribute
        self._tried: set[tuple[int, Path]] = set()
        self._methods: set[FunctionType] = set()
        self._queue = list(roots)
        while self._queue:
            while self._queue:
                self._visit(self._queue.pop())
            self._try_paths()
        self.is_complete &= self.names.isdisjoint(_READ_A_FILE)

    def _visit(self, value: Any) -> None:
        """Any part of this value may be read."""
        if type(value) in IMMUTABLE or id(value) in self.objects:
            return
        self.objects[id(value)] = value
        if isinstance(value, Node | np.ufunc | np.generic | np.dtype | io.IOBase):
            return
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, Primitive):
            self._queue += value.forward, value.rules
        elif isinstance(value, MethodType):
            self._visit_method(value.__func__)
            self._queue.append(value.__self__)
        elif isinstance(value, BuiltinFunctionType | MethodWrapperType):
            self._note_library(value)
            if not isinstance(value.__self__, ModuleType):
                self._queue.append(value.__self__)
        elif isinstance(value, functools.partial):
            self._queue += value.func, value.args, value.keywords
        elif isinstance(value, type | ModuleType) and self._is_library(value):
            self._note_library(value)
        elif self._is_array(value):
            self.arrays.append(value)
        else:
            self._visit_object(value)

    def _visit_function(self, function: FunctionType) -> None:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if self._is_library(function):  # it may wrap the user's function, as mg.grad's result does
            self._note_library(function)
            self._queue += (_contents(cell) for cell in cells.values())
            return
        self._watch(function, "__code__")  # a notebook that reloads a module replaces it
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._queue.append(self._watch(function, name))
        if vars(function):
            self._passed_on.append(function)
        for scope, name, path in reads_of(function.__code__):
            if scope == "cell" and name in cells and _contents(cells[name]) is not MISSING:
                self._follow(self._watch(cells[name], "cell_contents"), path)
            elif scope == "global" and name not in function.__globals__ and name in vars(builtins):
                self._follow(vars(builtins)[name], path)
            elif scope == "global":
                self._follow(self._watch(function.__globals__, name, False), path)
            elif scope == "module":
                self._visit_import(name, function.__globals__.get("__package__") or "")
            else:
                self._add_path(path)

    def _visit_import(self, name: str, package: str) -> None:
        self.names.update(name.split("."))
        top, relative = name.partition(".")[0], f"{package}.{name}".strip(".")
        self._queue.append(self._watch(sys.modules, name if name else package, False))
        self._queue += sys.modules.get(top), sys.modules.get(relative)

    def _visit_method(self, method: Any) -> None:
        """A library's method is not followed, but it says which attributes of its object count."""
        self._queue.append(method)
        if isinstance(method, FunctionType) and method not in self._methods:
            self._methods.add(method)
            for read in reads_of(method.__code__):
                if not read.scope:
                    self._add_path(read.path)
            if hasattr(method, "__wrapped__"):
                self._visit_method(method.__wrapped__)

    def _visit_object(self, value: Any) -> None:
        kind = type(value)
        if isinstance(value, (*COLLECTIONS, tuple, frozenset)):
            self._queue += items_of(value)
            if isinstance(value, COLLECTIONS):
                self.collections.append(value)
        elif isinstance(value, Iterator) and not isinstance(kind.__next__, FunctionType):
            self.is_complete = False
        elif isinstance(value, ContextVar | weakref.ref):
            read = functools.partial(value.get, None) if isinstance(value, ContextVar) else value
            self.places[id(value), None, True] = Place(value, None, True, read, read())
            self._queue.append(read())
        elif isinstance(value, property | staticmethod | classmethod | functools.cached_property):
            for name in ("fget", "__func__", "func"):
                self._visit_method(getattr(value, name, None))
            return
        if kind.__module__ == "builtins" and not isinstance(value, type | ModuleType):
            return
        if "__wrapped__" in _own_attributes(value):  # as lru_cache's and mg.compile's results have
            self._visit_method(value.__wrapped__)
            if self._is_library(kind):
                self._note_library(value)
                return
        self._passed_on.append(value)
        for name in {name for base in _classes(value) for name in vars(base)}:
            if _IMPLICIT.fullmatch(name) or (isinstance(value, type) and name in _CONSTRUCTORS):
                self._attribute(value, name)
        if is_dataclass(kind):  # a transform may take it apart
            for name in getattr(kind, "__dataclass_fields__", ()):
                self._follow(value, (name,))

    def _try_paths(self) -> None:
        """Try each path of attributes on each object that is passed on, until nothing is new."""
        count = -1
        while count < (count := len(self._tried)):
            for owner in self._passed_on:
                own = _own_attributes(owner)
                names = set(own).union(*map(vars, _classes(owner)))
                paths = [path for name in names & self._paths.keys() for path in self._paths[name]]
                if self.names & _READ_ANY_ATTRIBUTE:
                    paths += [(name,) for name in self._public(owner)]
                    is_new = type(own) is dict and id(own) not in self.objects
                    self._queue += [own] * (is_new and not isinstance(owner, ModuleType))
                for path in paths:
                    if (id(owner), path) not in self._tried:
                        self._tried.add((id(owner), path))
                        self._follow(owner, path)

    def _public(self, owner: Any) -> set[str]:
        """The attributes that a name made at run time may stand for."""
        classes = (vars(kind) for kind in _classes(owner) if not self._is_library(kind))
        return {name for name in set(_own_attributes(owner)).union(*classes) if name[:2] != "__"}

    def _follow(self, value: Any, path: Path) -> None:
        """Go along a path as far as no code need run. The rest may apply to any object."""
        for i, step in enumerate(path):
            if value is not MISSING:
                value = self._step(value, step)
            if value is MISSING:
                self._add_path(path[i + 1 :])
                return
        self._queue.append(value)

    def _step(self, owner: Any, step: str | tuple[Any]) -> Any:
        is_array, is_plain = self._is_array(owner), type(owner) in (list, tuple, dict, set, deque)
        if isinstance(step, tuple):
            if type(owner) is dict and not isinstance(step[0], slice):
                return self._watch(owner, step[0], False)
        elif is_array and step in _LAYOUT and hasattr(owner, "shape"):
            self._watch(owner, "shape" if step == LENGTH else step)
            return MISSING
        elif (is_plain or isinstance(owner, dict)) and step in _ONLY_WRITES:
            return MISSING
        elif not (is_array or isinstance(owner, Node)):
            self.names.add(step)
            return self._attribute(owner, step)
        self._queue.append(owner)
        return MISSING

    def _attribute(self, owner: Any, name: str) -> Any:
        """An attribute's value. If code would compute it, visit that code and give MISSING."""
        if isinstance(owner, ModuleType) and self._is_library(owner):
            value = vars(owner).get(name, MISSING)
            is_setting = isinstance(value, (*IMMUTABLE, *COLLECTIONS, np.ndarray))
            return self._watch(owner, name) if is_setting else value
        classes, own = _classes(owner), _own_attributes(owner)
        found = [vars(kind)[name] for kind in classes if name in vars(kind)]
        is_computed = any(hasattr(type(x), "__get__") for x in found)
        if (found or name in own) and not is_computed:
            return self._watch(owner, name)
        self._queue.append(owner)
        if name == "__dict__":
            self.names.add("vars")
        elif name == "__class__":
            return type(owner)
        elif found and isinstance(found[0], MemberDescriptorType) and not isinstance(owner, type):
            return self._watch(owner, name)  # a slot
        for kind in classes:  # all of them, for the sake of super()
            if not self._is_library(kind):
                self._watch(vars(kind), name, False)
        for method in found:
            self._visit_method(method)
        if type(own) is dict:
            self._queue.append(self._watch(own, name, False))
        return MISSING

    def _add_path(self, path: Path) -> None:
        for i, step in enumerate(path):
            if isinstance(step, str):
                self.names.add(step)
                self._paths.setdefault(step, set()).add(path[i:])

    def _watch(self, owner: Any, key: Any, is_attribute: bool = True) -> Any:
        if (id(owner), key, is_attribute) not in self.places:
            self.places[id(owner), key, is_attribute] = Place.of(owner, key, is_attribute)
        return self.places[id(owner), key, is_attribute].value

    def _note_library(self, thing: Any) -> None:
        module, name = getattr(thing, "__module__", None), getattr(thing, "__name__", "")
        self.names.update(f"{module}.{name}".split("."))
        if _READ_THE_WORLD.match(f"{module}.{name}"):
            self.is_complete = False

    def _is_library(self, thing: Any) -> bool:
        """Whether a function, class or module is installed, and not part of the user's program."""
        if isinstance(thing, FunctionType):
            file, name = thing.__code__.co_filename, thing.__globals__.get("__name__")
        else:
            name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
            module = thing if isinstance(thing, ModuleType) else sys.modules.get(name)
            file = getattr(module, "__file__", None) or ""
        is_installed = file.startswith(_LIBRARIES) or name in sys.builtin_module_names
        return is_installed and str(name).partition(".")[0] not in self._own_packages

    def _is_array(self, value: Any) -> bool:
        kind = type(value)
        if isinstance(value, np.ndarray | bytearray | memoryview):
            return True
        has_entries = any(hasattr(kind, name) for name in ("__array__", "toarray", "buffer_info"))
        return has_entries and not isinstance(value, Node) and self._is_library(kind)


def items_of(collection: Any) -> list[Any]:
    """All that a list, a set or a dict holds, keys included."""
    is_mapping = isinstance(collection, dict | MappingProxyType)
    return [*collection, *collection.values()] if is_mapping else list(collection)


def _package(function: Any) -> str | None:
    """Where a compiled function itself comes from is the user's, even if it is installed."""
    is_function = isinstance(function, FunctionType | MethodType)
    return str(function.__module__).partition(".")[0] if is_function else None


def _classes(value: Any) -> tuple[type, ...]:
    """Where an object's attributes come from, but for its own."""
    return (value if isinstance(value, type) else type(value)).__mro__[:-1]


def _own_attributes(value: Any) -> Any:
    kind: Any = type(value)
    try:
        return kind.__getattribute__(value, "__dict__")  # and not the user's __getattr__
    except AttributeError:
        return {}


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return MISSING
