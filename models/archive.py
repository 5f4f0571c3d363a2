"""A file of named arrays and a JSON header, written in one step and read without running code."""

import json
import os
import secrets
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .samples import Array

FORMAT = "minigraph-model"
VERSION = 2


def write(
    path: str | os.PathLike[str],
    header: dict[str, Any],
    arrays: dict[str, Array],
    check: Callable[..., Any],
) -> None:
    """Write a temporary file, check it and rename it, so that no failure harms an older file."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: there is no folder {target.parent}")
    text = json.dumps({"format": FORMAT, "version": VERSION, **header})
    partial = target.with_name(f".minigraph-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, partial)
            np.savez(file, header=np.array(text), **arrays)
            file.flush()
            os.fsync(file.fileno())
        try:
            check(*read(partial))
        except ValueError as error:
            raise ValueError(f"nothing was saved, as the file would not load: {error}") from None
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays of a whole file in a version that we know."""
    foreign = f"{path} is not a minigraph model file"
    with open(path, "rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise ValueError(f"{foreign}: it is not an .npz archive")
        try:
            arrays = _arrays(zipfile.ZipFile(file))
        except Exception as error:  # zipfile and NumPy have a dozen ways to refuse bad bytes
            raise ValueError(f"{path} is truncated, damaged, or not a model: {error}") from error
    try:
        header = json.loads(arrays.pop("header").item())
        kind, version = header["format"], int(header["version"])
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"{foreign}: it has no model header") from None
    if kind != FORMAT or version < 1:
        raise ValueError(f"{foreign}: its header says {kind!r}, version {version}")
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than the version {VERSION} "
            "that this minigraph reads: upgrade minigraph"
        )
    return header, arrays


def _arrays(archive: zipfile.ZipFile) -> dict[str, Array]:
    if damaged := archive.testzip():
        raise ValueError(f"the checksum of {damaged} is wrong")
    return {
        name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
