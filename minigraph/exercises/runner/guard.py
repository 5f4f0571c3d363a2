"""Run a student's file in its own folder, as if Python were started for it. Then put all back."""

import contextlib
import functools
import io
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ...check import files_protected, own_modules_forgotten


class NoKeyboard(io.StringIO):
    """A standard input with nothing in it, which notes whether the program tried to read it."""

    was_read = False

    def readline(self, *_: Any) -> str:  # type: ignore[override]
        """An empty text means that the input has ended, so `input()` raises EOFError."""
        self.was_read = True
        return ""

    read = readline


@dataclass
class Guard:
    """What one run has done so far."""

    path: Path  # the student's file
    keyboard: NoKeyboard = field(default_factory=NoKeyboard)
    opened: set[str] = field(default_factory=set)  # the files that it has opened, modules too


_guards: list[Guard] = []  # those that are at work now


@contextlib.contextmanager
def guarded(path: Path) -> Iterator[Guard]:
    """Inside this `with` block, the student's code finds its own modules, and no keyboard.

    What it writes or deletes goes to a scratch folder.
    """
    _install_hook()
    guard = Guard(path)
    # "" is the current folder, even after `%cd`. These two come last, so that a student's
    # random.py cannot break NumPy.
    search = [*sys.path, "", str(path.parent)]
    settings = patch.multiple(
        sys, path=search, argv=[str(path)], stdin=guard.keyboard, dont_write_bytecode=True
    )
    with contextlib.chdir(path.parent), files_protected(), own_modules_forgotten(), settings:
        os.chdir(".")  # into the scratch folder, so that a library in C writes there too
        _guards.append(guard)
        try:
            yield guard
        finally:
            _guards.pop()


@functools.cache  # Python cannot remove a hook, so we add only one
def _install_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    if event in ("open", "minigraph.solution"):  # a generated solution has no file to open
        for guard in _guards:
            guard.opened.add(str(args[0]))
