"""Follow what a function reads, through the functions that it calls and the objects that it holds.

A path from a variable is followed exactly. An object that is passed on, such as `self`, may meet
any code, so every path of attributes in all the code that was found is tried on it. This can find
more than the function reads, and that costs only time.
"""

import builtins
import functools
import io
import re
import sys
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from contextvars import ContextVar
from types import (
    BuiltinFunctionType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from ..core import Node, Primitive
from .bytecode import LENGTH, Path, reads_of
from .libraries import READ_A_FILE, READ_THE_WORLD, is_library, package_of
from .places import (
    COLLECTIONS,
    IMMUTABLE,
    MISSING,
    Place,
    classes_of,
    content_of,
    items_of,
    own_attributes,
)

_ONLY_WRITES = {"append", "appendleft", "extend", "add", "update", "clear"}
_LAYOUT = {"shape", "ndim", "size", "dtype", LENGTH}
# Python calls these methods without the code naming them.
_IMPLICIT = re.compile(
    r"__([ri]?(add|sub|mul|matmul|truediv|floordiv|mod|pow|and|or|xor)|neg|abs|[lg][te]|call"
    r"|get(item|attr|attribute)?|missing|contains|iter|next|len|bool|float|int|index|enter|array)__"
)
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_READ_ANY_ATTRIBUTE = {"getattr", "hasattr", "vars", "attrgetter", "methodcaller", "asdict"}
_READ_ANY_ATTRIBUTE |= {"astuple", "getmembers", "AttributeError"}
_READ_ANY_GLOBAL = {"eval", "exec", "globals"}
_READ_ANY_ATTRIBUTE |= _READ_ANY_GLOBAL


class Captured:
    """All that some functions and objects can reach."""

    def __init__(self, *roots: Any) -> None:
        self.places: dict[tuple[int, Any, bool], Place] = {}
        self.collections: list[Any] = []  # lists, dicts and sets that are read whole
        self.arrays: list[Any] = []  # NumPy's, and those of any other library
        self.objects: dict[int, Any] = {}  # everything that was reached
        self.names: set[str] = set()  # of the attributes, modules and library functions in use
        self.is_complete = True  # False if it reads a clock, a file or an iterator

        # Where the function itself comes from is the user's, even if it is installed.
        self._own_packages = {package_of(root) for root in roots} - {"minigraph", "numpy"}
        self._passed_on: list[Any] = []
        self._owners: dict[str, list[Any]] = defaultdict(list)  # those that have each attribute
        self._paths: dict[str, set[Path]] = defaultdict(set)  # by their first attribute
        self._instances: list[Any] = []  # the objects on which any code may set an attribute
        self._assigned: set[Path] = set()
        self._methods: set[FunctionType] = set()
        self._queue, self._untried = list(roots), list[tuple[Any, Path]]()
        while self._queue or self._untried:
            if self._queue:
                self._visit(self._queue.pop())
            else:
                self._follow(*self._untried.pop())
            while self._passed_on and not self.names.isdisjoint(_READ_ANY_ATTRIBUTE):
                self._open(self._passed_on.pop())
        self.is_complete &= self.names.isdisjoint(READ_A_FILE)

    def _visit(self, value: Any) -> None:
        """Any part of this value may be read."""
        if type(value) in IMMUTABLE or id(value) in self.objects:
            return
        self.objects[id(value)] = value
        is_output = isinstance(value, io.IOBase) or type(value).__module__ == "logging"
        if (
            is_output
            or value is sys.modules
            or isinstance(value, (Node, np.ufunc, np.generic, np.dtype))
        ):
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
        elif isinstance(value, np.ndarray) and value.dtype == object:
            self.collections.append(value)
            self._queue += items_of(value)
        elif self._is_array(value):
            self.arrays.append(value)
        else:
            self._visit_object(value)

    def _visit_function(self, function: FunctionType) -> None:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if self._is_library(function):  # it may wrap the user's function, as mg.grad's result does
            self._note_library(function)
            self._queue += (content_of(cell) for cell in cells.values())
            return
        self._watch(function, "__code__")  # a notebook that reloads a module replaces it
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._queue.append(self._watch(function, name))
        if vars(function):
            self._pass_on(function)
        for scope, name, path in reads_of(function.__code__):
            if scope == "cell" and name in cells and content_of(cells[name]) is not MISSING:
                self._follow(self._watch(cells[name], "cell_contents"), path)
            elif scope == "global" and name not in function.__globals__ and name in vars(builtins):
                self._follow(vars(builtins)[name], path)
                for other in list(function.__globals__) if name in _READ_ANY_GLOBAL else ():
                    if not other.startswith("__"):
                        self._queue.append(self._watch(function.__globals__, other, False))
            elif scope == "global":
                self._follow(self._watch(function.__globals__, name, False), path)
            elif scope == "assigned" and path not in self._assigned:
                self._assigned.add(path)
                self._untried += ((owner, path) for owner in self._instances)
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
                if not read.scope and "__dict__" not in read.path:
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
        if "__wrapped__" in own_attributes(value):  # as lru_cache's and mg.compile's results have
            self._visit_method(value.__wrapped__)
            if self._is_library(kind):
                self._note_library(value)
                return
        self._pass_on(value)

    def _pass_on(self, owner: Any) -> None:
        """Any code may meet this object, so try each path of attributes on it."""
        self._passed_on.append(owner)
        if not isinstance(owner, type | ModuleType | FunctionType):
            self._instances.append(owner)
            self._untried += ((owner, path) for path in self._assigned)
        inherited = {name for kind in classes_of(owner) for name in vars(kind)}
        for name in inherited.union(own_attributes(owner)):
            self._owners[name].append(owner)
            self._untried += ((owner, path) for path in self._paths.get(name, ()))
        unnamed = list(filter(_IMPLICIT.fullmatch, inherited))
        if isinstance(owner, type):
            unnamed += inherited.intersection(_CONSTRUCTORS)
        else:  # a transform takes a dataclass apart
            unnamed += getattr(type(owner), "__dataclass_fields__", ())
        self._untried += ((owner, (name,)) for name in unnamed)

    def _open(self, owner: Any) -> None:
        """Read every attribute, since a name that is made at run time may stand for any."""
        own = own_attributes(owner)
        classes = (vars(kind) for kind in classes_of(owner) if not self._is_library(kind))
        self._untried += ((owner, (x,)) for x in set(own).union(*classes) if x[:2] != "__")
        if type(own) is dict and not isinstance(owner, ModuleType):
            self._queue.append(own)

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
        classes, own = classes_of(owner), own_attributes(owner)
        found = [vars(kind)[name] for kind in classes if name in vars(kind)]
        is_computed = any(hasattr(type(x), "__get__") for x in found)
        if (found or name in own) and not is_computed:
            return self._watch(owner, name)
        self._queue.append(owner)
        if type(owner).__module__ == "logging":
            return MISSING
        if name == "__dict__":
            self._open(owner)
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
            if isinstance(step, str) and path[i:] not in self._paths[step]:
                self.names.add(step)
                self._paths[step].add(path[i:])
                self._untried += ((owner, path[i:]) for owner in self._owners[step])

    def _watch(self, owner: Any, key: Any, is_attribute: bool = True) -> Any:
        if (id(owner), key, is_attribute) not in self.places:
            place = Place.of(owner, key, is_attribute)
            if not isinstance(place.value, IMMUTABLE) and place.read() is not place.value:
                return MISSING  # each look-up makes it anew, so nothing is kept here
            self.places[id(owner), key, is_attribute] = place
        return self.places[id(owner), key, is_attribute].value

    def _note_library(self, thing: Any) -> None:
        module, name = getattr(thing, "__module__", None), getattr(thing, "__name__", "")
        self.names.update(f"{module}.{name}".split("."))
        if READ_THE_WORLD.match(f"{module}.{name}"):
            self.is_complete = False

    def _is_library(self, thing: Any) -> bool:
        return is_library(thing, self._own_packages)

    def _is_array(self, value: Any) -> bool:
        kind = type(value)
        if isinstance(value, np.ndarray | bytearray | memoryview):
            return True
        has_entries = any(hasattr(kind, name) for name in ("__array__", "toarray", "buffer_info"))
        return has_entries and not isinstance(value, Node) and self._is_library(kind)
