"""Add bytecode to the site's two zip files, for the modules that every start imports.

That halves the start. Bytecode belongs to one version of Python, so this runs in Pyodide, under
Node. It also stops the build if the package does not import there.
"""

import importlib
import py_compile
import shutil
import site
import sys
import zipfile
from collections.abc import Callable
from importlib.util import cache_from_source
from pathlib import Path

AT_THE_START = ("glue", "numpy.random")


def add_bytecode(target: str, root: str, name_for: Callable[[str], str]) -> None:
    """For each module that was imported from `root`, which has the same files as the zip."""
    files = {getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    with zipfile.ZipFile(target, "a") as archive:
        for name in archive.namelist():
            if name.endswith(".py") and (file := f"{root}/{name}") in files:
                source = archive.extract(name, "/tmp")
                py_compile.compile(source, "/tmp/code", file, True, invalidation_mode=unchecked)
                entry = zipfile.ZipInfo(name_for(name))
                archive.writestr(entry, Path("/tmp/code").read_bytes(), zipfile.ZIP_DEFLATED)


packages = site.getsitepackages()[0]
shutil.unpack_archive("/assets/packages.zip", packages)
for module in AT_THE_START:
    importlib.import_module(module)
add_bytecode("/assets/packages.zip", packages, cache_from_source)
add_bytecode("/assets/python_stdlib.zip", zipfile.__loader__.archive, lambda name: f"{name}c")
