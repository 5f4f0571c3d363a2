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
from .descent import History
from .samples import Array, Moments

FORMAT = "minigraph-model"
VERSION = 2


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, if `load` could give it back."""
    name, history = type(model).__name__, model._history
    if type(model).__module__ != f"{__package__}.estimators":
        raise TypeError(f"{name} is a subclass, whose code a model file cannot hold: use pickle")
    model._continued()  # refuses settings that no longer describe the weights
    names = getattr(model, "feature_names_in_", None)
    header: dict[str, Any] = {
        "model": name,
        "settings": {key: _plain(value) for key, value in model.get_params().items()},
        "feature_names": None if names is None else names.tolist(),
        "steps": history.steps,
    }
    arrays = {f"param_{i}": _floats(param) for i, param in enumerate(model._params())}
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


def load(path: str | os.PathLike[str], kinds: list[type]) -> Any:
    """Read a model of one of these classes."""
    header, arrays = _read(path)
    try:
        return _restored(header, arrays, kinds)
    except ValueError as error:
        raise ValueError(f"{path} is a damaged model file: {error}") from None


def _restored(header: dict[str, Any], arrays: dict[str, Array], kinds: list[type]) -> Any:
    try:
        return _model(header, arrays, kinds)
    except KeyError as error:
        raise ValueError(f"{error} is missing or unknown") from None
    except (AttributeError, IndexError, TypeError) as error:
        raise ValueError(error) from None


def _model(header: dict[str, Any], arrays: dict[str, Array], kinds: list[type]) -> Any:
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in header["settings"].items()}
    model = {kind.__name__: kind for kind in kinds}[header["model"]](**settings)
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
    model._history = History(
        _moments(arrays, "x", (width,)), y_moments, int(header["steps"]), state
    )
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


def _floats(param: Array) -> Array:
    """Weights that were set by hand may be whole numbers."""
    return param.astype(np.float64) if param.dtype.kind in "iub" else param


def _numbers(arrays: dict[str, Array], name: str, shape: tuple[int, ...]) -> Array:
    array = arrays[name]
    if array.shape != shape or array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError(f"{name} should hold finite floats in the shape {shape}")
    return array


def _plain(setting: Any) -> Any:
    """A setting as JSON holds it. A random generator is not data, and becomes None."""
    if isinstance(setting, np.random.Generator | np.random.RandomState):
        return None
    return np.asarray(setting).tolist()


def _plain_label(label: Any) -> Any:
    plain = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if type(plain) not in (str, int, float, bool):
        raise TypeError(
            f"the label {label!r} is a {type(label).__name__}, and a model file holds only text, "
            "numbers and booleans: fit on such labels, or use pickle"
        )
    return plain


# The archive


def _write(
    path: str | os.PathLike[str], header: dict[str, Any], arrays: dict[str, Array], kind: type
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
            _restored(*_read(partial), [kind])
        except ValueError as error:
            raise ValueError(f"nothing was saved, as the file would not load: {error}") from None
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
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
