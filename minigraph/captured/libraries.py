"""Tell the user's own code, which is followed, from installed libraries, which are not."""

import os
import re
import site
import sys
import sysconfig
from collections.abc import Container
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

_FOLDERS = [sysconfig.get_path("stdlib"), site.getusersitepackages()]
_FOLDERS += [folder for folder in site.getsitepackages() if folder.endswith("-packages")]
_LIBRARIES = ("<frozen", *(f"{x}{os.sep}" for x in [*_FOLDERS, Path(__file__).parents[1]]))

READ_A_FILE = {"read_text", "read_bytes", "readline", "readlines"}
# What these give depends on something that no snapshot holds.
READ_THE_WORLD = re.compile(
    r"time\.|(builtins|_?io)\.(open|input)$|os\.getenv|datetime\.date(time)?$"
    r"|numpy\.(load|loadtxt|genfromtxt|fromfile)$|pandas[\w.]*\.read_|cupy\.random|uuid\."
)


def package_of(function: Any) -> str | None:
    """The top package that a function comes from."""
    is_function = isinstance(function, FunctionType | MethodType)
    return str(function.__module__).partition(".")[0] if is_function else None


def is_library(thing: Any, own_packages: Container[str | None]) -> bool:
    """Whether a function, class or module is installed, and not part of the user's program."""
    if isinstance(thing, FunctionType):
        file, name = thing.__code__.co_filename, thing.__globals__.get("__name__")
    else:
        name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
        module = thing if isinstance(thing, ModuleType) else sys.modules.get(name)
        file = getattr(module, "__file__", None) or ""
    is_installed = file.startswith(_LIBRARIES) or name in sys.builtin_module_names
    return is_installed and str(name).partition(".")[0] not in own_packages
