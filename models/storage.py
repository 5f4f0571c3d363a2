"""Save a fitted model, and load it. docs/internals/model-file.md has the format."""

import json
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from . import inputs
from .solvers.descent import History
from .solvers.samples import Array, Moments

Header = dict[str, Any]
PathLike = str | os.PathLike[str]

FORMAT = "minigraph-model"
VERSION = 2
BIT_GENERATORS = ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"]


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model, if `load` could give it back."""
    name, history = type(model).__name__, model._history
    if type(model).__module__ != f"{__package__}.estimators":
        raise TypeError(f"{name} is a subclass, whose code a model file cannot hold: use pickle")
    model._continued()  # refuses settings that no longer describe the weights
    header = {"format": FORMAT, "version": VERSION, "model": name, "settings": model.get_params()}
    header |= {"feature_names": getattr(model, "feature_names_in_", None), "steps": history.steps}
    if state := _generator_state(model.random_state):
        header["settings"]["random_state"], header["generator"] = None, state
    # Weights that were set by hand may be whole numbers.
    params = [p.astype(np.float64) if p.dtype.kind in "iub" else p for p in model._params()]
    arrays = {f"param_{i}": param for i, param in enumerate(params)}
    arrays["loss_curve"] = np.array(model.loss_curve_)
    arrays |= {f"optimizer_{key}": value for key, value in history.optimizer_state.items()}
    for prefix, moments in [("x", history.x_moments), ("y", history.y_moments)]:
        if moments:
            arrays |= {f"{prefix}_{key}": value for key, value in asdict(moments).items()}
    if hasattr(model, "predict_proba"):
        if (classes := np.asarray(model.classes_)).dtype.hasobject:
            header["classes"] = [_plain_label(label) for label in classes]
        else:
            arrays["classes"] = classes
        if isinstance(model.class_weight, Mapping):
            weights = inputs.by_class_number(model.class_weight, classes)
            header["settings"]["class_weight"] = {"by_class_number": [*weights.items()]}
    _write(path, header, arrays, type(model))


def load(path: PathLike, kinds: list[type]) -> Any:
    """Read a model of one of these classes."""
    header, arrays = _read(path)
    try:
        return _model(header, arrays, kinds)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is a damaged model file: {cause}") from None


def _model(header: Header, arrays: dict[str, Array], kinds: list[type]) -> Any:
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in header["settings"].items()}
    model = {kind.__name__: kind for kind in kinds}[header["model"]](**settings)
    if "generator" in header:
        model.random_state = _generator(header["generator"])
    model.n_features_in_ = width = len(arrays["param_0"])
    if header["feature_names"] is not None:
        model.feature_names_in_ = np.array(header["feature_names"], object).reshape(width)
    if hasattr(model, "predict_proba"):
        listed = header.get("classes")
        model._set_classes(arrays["classes"] if listed is None else np.array(listed, object))
        if isinstance(model.class_weight, Mapping):
            pairs = header["settings"]["class_weight"]["by_class_number"]
            model.class_weight = {model.classes_[number]: weight for number, weight in pairs}
        outputs, y_moments = model._outputs(None), None
    else:
        outputs = arrays["param_1"].shape
        y_moments = _moments(arrays, "y", outputs)
    model._check_settings()
    shapes = model._shapes(outputs)
    model._set_weights([_numbers(arrays, f"param_{i}", shape) for i, shape in enumerate(shapes)])
    state = _optimizer_state(arrays, sum(map(math.prod, shapes)))
    x_moments = _moments(arrays, "x", (width,))
    model._history = History(x_moments, y_moments, int(header["steps"]), state)
    model.loss_curve_ = arrays["loss_curve"].tolist()
    model.n_iter_ = len(model.loss_curve_)
    return model


def _moments(arrays: dict[str, Array], prefix: str, shape: tuple[int, ...]) -> Moments:
    count, weight, *per_column = (f"{prefix}_{field.name}" for field in fields(Moments))
    columns = (_numbers(arrays, name, shape)[()] for name in per_column)
    return Moments(int(arrays[count]), float(_numbers(arrays, weight, ())), *columns)


def _optimizer_state(arrays: dict[str, Array], size: int) -> dict[str, Any]:
    """What Adam or SGD remembers. There is none after `fit`, or in a file of format 1."""
    if "optimizer_velocity" in arrays:
        return {"velocity": _numbers(arrays, "optimizer_velocity", (size,))}
    if "optimizer_steps" not in arrays:
        return {}
    means = {key: _numbers(arrays, f"optimizer_{key}", (size,)) for key in ("mean", "mean_square")}
    return {"steps": int(arrays["optimizer_steps"]), **means}


def _numbers(arrays: dict[str, Array], name: str, shape: tuple[int, ...]) -> Array:
    array = arrays[name]
    if array.shape != shape or array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError(f"{name} should hold finite floats in the shape {shape}")
    return array


def _generator_state(seed: Any) -> Any:
    """Where a random generator has got to, or None for a seed. A RandomState has `has_gauss`."""
    if isinstance(seed, np.random.RandomState):
        return seed.get_state(legacy=False)
    return seed.bit_generator.state if isinstance(seed, np.random.Generator) else None


def _generator(state: dict[str, Any]) -> Any:
    bits = {name: getattr(np.random, name) for name in BIT_GENERATORS}[state["bit_generator"]]()
    if not 0 <= state["state"].get("pos", state.get("buffer_pos", 0)) <= 624:  # NumPy trusts it
        raise ValueError("the generator's position is outside its state")
    if "has_gauss" in state:
        legacy = np.random.RandomState(bits)
        legacy.set_state(state)
        return legacy
    bits.state = state
    return np.random.Generator(bits)


def _plain_label(label: Any) -> Any:
    plain = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if type(plain) not in (str, int, float, bool):
        cause = f"the label {label!r} is a {type(label).__name__}"
        raise TypeError(f"{cause}, and a model file holds only text and numbers: use pickle")
    return plain


# The archive


def _write(path: PathLike, header: Header, arrays: dict[str, Array], kind: type) -> None:
    """Write a temporary file, check it and rename it, so that no failure harms an older file."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: there is no folder {target.parent}")
    text = json.dumps(header, default=lambda value: np.asarray(value).tolist())
    partial = target.with_name(f".minigraph-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, partial)
            np.savez(file, header=np.array(text), **arrays)
            file.flush()
            os.fsync(file.fileno())
        try:
            load(partial, [kind])
        except ValueError as error:
            cause = str(error).removeprefix(str(partial)).partition(": ")[2]
            raise ValueError(f"nothing was saved, as the file would not load: {cause}") from None
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def _read(path: PathLike) -> tuple[Header, dict[str, Array]]:
    """The header and the arrays of a whole file in a version that we know."""
    foreign = f"{path} is not a minigraph model file"
    with open(path, "rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise ValueError(f"{foreign}: it is not an .npz archive")
        try:
            if damaged := zipfile.ZipFile(file).testzip():
                raise ValueError(f"the checksum of {damaged} is wrong")
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        except Exception as error:  # zipfile and NumPy have a dozen ways to refuse bad bytes
            raise ValueError(f"{path} is truncated, damaged, or not a model: {error}") from error
    try:
        header = json.loads(arrays.pop("header").item())
        version = int(header["version"]) if header["format"] == FORMAT else 0
    except (AttributeError, KeyError, TypeError, ValueError):
        version = 0
    if version < 1:
        raise ValueError(f"{foreign}: it has no model header")
    if version > VERSION:
        raise ValueError(f"{path} has format version {version}, which is newer: upgrade minigraph")
    return header, arrays
