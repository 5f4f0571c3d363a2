"""A fitted model as a header and arrays, and back again. docs/model-file.md has the format."""

import math
import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from . import archive, labels
from .classifier import Classifier
from .estimator import Estimator, History
from .linear import LinearRegression, LogisticRegression, SoftmaxRegression
from .mlp import MLPClassifier
from .samples import Array, Moments

MODELS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (LinearRegression, LogisticRegression, SoftmaxRegression, MLPClassifier)
}


def save(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, if `load` could give it back."""
    name, history = type(model).__name__, model._history
    if MODELS.get(name) is not type(model):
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
            arrays |= {f"{prefix}_{key}": value for key, value in vars(moments).items()}
    if isinstance(model, Classifier):
        if (classes := np.asarray(model.classes_)).dtype.hasobject:
            header["classes"] = [_plain_label(label) for label in classes]
        else:
            arrays["classes"] = classes
        if isinstance(model.class_weight, Mapping):
            weights = labels.by_class_number(model.class_weight, classes)
            header["settings"]["class_weight"] = {"by_class_number": [*weights.items()]}
    archive.write(path, header, arrays, check=_restored)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `model.save` wrote. Nothing in the file is run as code."""
    header, arrays = archive.read(path)
    try:
        return _restored(header, arrays)
    except ValueError as error:
        raise ValueError(f"{path} is a damaged model file: {error}") from None


def _restored(header: dict[str, Any], arrays: dict[str, Array]) -> Estimator:
    try:
        return _model(header, arrays)
    except KeyError as error:
        raise ValueError(f"{error} is missing or unknown") from None
    except (AttributeError, IndexError, TypeError) as error:
        raise ValueError(error) from None


def _model(header: dict[str, Any], arrays: dict[str, Array]) -> Estimator:
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in header["settings"].items()}
    model: Estimator = MODELS[header["model"]](**settings)
    model.n_features_in_ = width = len(arrays["param_0"])
    if header["feature_names"] is not None:
        model.feature_names_in_ = np.array(header["feature_names"], object).reshape(width)
    if isinstance(model, Classifier):
        listed = header.get("classes")
        model._set_classes(arrays["classes"] if listed is None else np.array(listed, object))
        if isinstance(model.class_weight, Mapping):
            pairs = settings["class_weight"]["by_class_number"]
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
