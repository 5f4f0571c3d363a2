"""Run a script or a notebook up to its step: the innermost loop whose pass trains weights."""

import ast
import builtins
import contextlib
import importlib.util
import io
import os
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType, ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np

from ...problem import Problem
from ..model.state import State, is_installed
from ..model.variables import Variable, in_float64
from .loops import HOOK, Loop, watched
from .notebook import notebook_cells
from .passes import Pass, ScriptError


class Found(BaseException):
    """Stops the script, once its training step is known. An `except Exception` lets it by."""


class Search:
    """The hook that each pass of a loop calls first. It is false while a pass is being studied.

    Attributes:
        best: The pass that is the step, unless that of a loop around it proves to be.
        patience: How many passes of its loop to wait for that.
        depth: The number of passes that are being tried, one inside another.
    """

    def __init__(self, given: str | None) -> None:
        self.given, self.loops, self.passes = given, list[Loop](), Counter[Loop]()
        self.is_on, self.patience, self.depth = True, 0, 0
        self.best: Pass | None = None

    def __bool__(self) -> bool:
        return self.is_on

    def __call__(self, number: int, scope: FunctionType) -> None:
        """Try a loop's first pass, and then put everything back."""
        loop = self.loops[number]
        self.passes[loop] += 1
        if self.best and self.passes[self.best.loop] > self.patience * (20 if self.depth else 1):
            raise Found
        if self.passes[loop] == 1:
            self.depth += 1
            with contextlib.suppress(Exception):  # the real pass raises the script's own errors too
                self._try(Pass(loop, scope, self.given))
            self.is_on, self.depth = True, self.depth - 1

    def _try(self, new: Pass) -> None:
        earlier = self.best
        with new.state:
            moved = new.moved()  # the loops inside it have their turn now
            inner = None if self.best is earlier else self.best
            if inner and inner.is_plain and _values(inner.weights) <= _values(moved):
                raise Found  # the inner loop's weights last from one outer pass to the next
            self.is_on = False
            new.state.restore()
            if not (moved and in_float64(new.state, lambda _: new.study()).weights):
                return
        # A loop of updates has no feedback, and makes at most one pass for each weight.
        is_step = inner and (inner.feedback or self.passes[inner.loop] > new.size)
        if inner and is_step and _values(inner.weights) >= _values(new.weights):
            raise Found
        if not (old := self.best) or (bool(new.loss), new.size) >= (bool(old.loss), old.size):
            self.best, self.patience = new, int(np.clip(1e6 / new.size, 200, 5000))
        if new.loss and new.is_plain:
            raise Found


def _values(variables: list[Variable]) -> set[bytes]:
    """Two passes know the same weights only by their values, which are the same at the start."""
    return {each.start.astype(float).tobytes() for each in variables}


@contextlib.contextmanager
def script_problem(source: str, file: str, loss: str | None) -> Iterator[Problem]:
    """The problem of a file's training step. It can be used until the block ends."""
    search, module = Search(loss and loss.strip()), ModuleType("__main__")
    vars(module).update(__file__=file, display=print)
    try:
        ast.parse(search.given or "0", "--loss", "eval")
        cells = notebook_cells(source) if file.endswith(".ipynb") else []
    except (SyntaxError, ValueError) as error:
        raise ScriptError(str(error)) from None
    parts = {f"{file}, cell {n}": cell for n, cell in enumerate(cells, 1)} or {file: source}
    with _as_main(module, source, search), State([]):
        errors = _run(parts, module, search)
        search.is_on = False
        if not (found := search.best):
            raise ScriptError(errors[0] if errors else _NO_LOOP)
        found.state.restore()
        with found.state:
            yield in_float64(found.state, lambda _: found.study().problem())


def _run(parts: dict[str, str], module: ModuleType, search: Search) -> list[str]:
    """Run until the step is found, and return the errors. A stray cell may raise, and be left."""
    errors = []
    for file, source in parts.items():
        try:
            exec(watched(source, file, search.loops), vars(module))
        except (Found, SystemExit):
            break
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = traceback.format_list([x for x in frames if not is_installed(x.filename)][-3:])
            lines = own + traceback.format_exception_only(error)
            errors.append(f"it stops before any training step:\n{''.join(lines).rstrip()}")
    return errors


@contextlib.contextmanager
def _as_main(module: ModuleType, source: str, search: Search) -> Iterator[None]:
    """Stand in for `python FILE`, with no wait and no window.

    The loops of the user's modules are watched too.
    """
    file, modules = str(module.__file__), dict(sys.modules)
    get_code, real_open = SourceFileLoader.get_code, open

    def code_of(loader: SourceFileLoader, name: str) -> CodeType | None:
        if is_installed(loader.path):
            return get_code(loader, name)
        return watched(loader.get_source(name) or "", loader.path, search.loops)

    def opened(path: Any, mode: str = "r", *args: Any, **keywords: Any) -> Any:
        """A pass that is tried must not save its weights over the user's."""
        if (search.depth or search.best) and set(mode) & set("wa") and not isinstance(path, int):
            path = os.devnull
        return real_open(path, mode, *args, **keywords)

    path = [os.path.dirname(os.path.abspath(file)), *sys.path]
    text = io.TextIOWrapper(io.BytesIO(), "utf-8")
    changes: list[tuple[Any, dict[str, Any]]] = [
        (builtins, {HOOK: search, "open": opened}),
        (io, {"open": opened}),
        (SourceFileLoader, {"get_code": code_of}),
        (time, {"sleep": lambda seconds: None}),
        (sys, {"argv": [file], "path": path, "stdin": text, "stdout": text, "stderr": text}),
    ]
    if "matplotlib" in source and importlib.util.find_spec("matplotlib"):
        changes += [(importlib.import_module("matplotlib"), {"use": lambda *args, **_: None})]
    with contextlib.ExitStack() as stack:
        for owner, values in changes:
            stack.enter_context(patch.multiple(owner, create=True, **values))
        sys.modules["__main__"] = module
        try:
            yield
        finally:
            for name in sys.modules.keys() - modules.keys():
                if not is_installed(getattr(sys.modules[name], "__file__", None) or "<frozen"):
                    del sys.modules[name]
            sys.modules["__main__"] = modules["__main__"]


_NO_LOOP = (
    "found no loop that trains weights. If there is one that computes no loss, give that as "
    "--loss. Or check one step by a call, where step runs forward and backward and returns the "
    "loss:\n    print(mg.gradcheck(step, X, y, model=net))"
)
