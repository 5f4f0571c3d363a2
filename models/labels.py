"""Labels of any type, and the class numbers 0, 1, 2... that stand for them in a graph."""

import datetime
import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np

from .errors import DataConversionWarning, warn
from .inputs import is_missing
from .samples import Array


def as_labels(y: Array, what: str = "y") -> Array:
    """One label for each row, none of them missing."""
    if y.ndim == 2 and y.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected: pass y.ravel()",
            DataConversionWarning,
        )
        y = y[:, 0]
    if y.ndim != 1:
        raise ValueError(
            f"{what} must hold one label for each row, and has shape {y.shape}. "
            "For one-hot rows, pass y.argmax(axis=1)"
        )
    for label in distinct(y):
        if is_missing(label) or (_is_float(label) and math.isinf(label)):
            raise ValueError(f"{what} has a missing label (NaN, inf or None): {label}")
    return y


def find_classes(y: Array) -> Array:
    """The classes of some training labels."""
    classes = distinct(y)
    fractions = any(_is_float(label) and label % 1 for label in classes)
    if fractions and len(classes) > np.clip(len(y) // 2, 2, 20):  # half-star ratings are labels
        raise ValueError(
            f"y looks continuous, with {len(classes)} different values, and a classifier needs "
            "labels: use LinearRegression, or put the values in bins"
        )
    return classes


def class_numbers(y: Array, classes: Array) -> Array:
    """The position in `classes` of each label."""
    numbers = positions(y, classes)
    if numbers.min() < 0:
        raise ValueError(
            f"y has the label {y[[numbers.argmin()]].tolist()[0]!r}, which is not one of the "
            f"model's classes {classes.tolist()}"
        )
    return numbers


def positions(y: Array, classes: Array) -> Array:
    """The position in `classes` of each label, or -1 where it is none of them."""
    if y.dtype.kind == classes.dtype.kind == "f":  # float32's 0.1 is not float64's
        narrower = min(y.dtype, classes.dtype, key=lambda dtype: dtype.itemsize)
        y, classes = y.astype(narrower, copy=False), classes.astype(narrower)
    position = {_key(label): i for i, label in enumerate(classes)}
    # Look each distinct label up only once, where NumPy can tell which are the same.
    if y.dtype == object:
        found = {label: position.get(_key(label), -1) for label in set(y)}
        return np.array([found[label] for label in y], np.intp)
    labels = np.unique(y)
    numbers = [position.get(_key(label), -1) for label in labels]
    return np.array(numbers, np.intp)[np.searchsorted(labels, y)]


def by_class_number(class_weight: Mapping[Any, float], classes: Array) -> dict[int, float]:
    """The weights of the classes that have one. A fold may lack a class, but a typo is refused."""
    labels = np.fromiter(class_weight, object, len(class_weight))
    numbers = positions(labels, classes).tolist()
    weights = {i: float(class_weight[label]) for i, label in zip(numbers, labels, strict=True)}
    if weights.pop(-1, None) is not None and len(weights) < len(classes):
        raise ValueError(
            f"class_weight has the label {labels[numbers.index(-1)]!r}, which is not one of the "
            f"classes {classes.tolist()}"
        )
    return weights


def check_same_kind(y: Array, classes: Array) -> None:
    """Refuse labels that could never equal a class, such as "1" for 1."""
    if {*map(_kind, distinct(y))}.isdisjoint(map(_kind, classes)):
        raise ValueError(f"y's labels are of another type than {classes.tolist()}")


def _kind(label: Any) -> Any:
    """What a label can be compared with. A time with a zone never equals one without."""
    if getattr(label, "tzinfo", None):
        return datetime.tzinfo
    kinds = (datetime.date | np.datetime64, datetime.timedelta | np.timedelta64, Number | np.bool_)
    return next((kind for kind in (*kinds, str, bytes) if isinstance(label, kind)), object)


def _key(label: Any) -> Any:
    """The label, or for a date or a duration one form for Python's, NumPy's and pandas'."""
    if isinstance(label, datetime.date | datetime.timedelta) and not getattr(label, "tzinfo", None):
        convert = np.datetime64 if isinstance(label, datetime.date) else np.timedelta64
        label = label.to_numpy() if hasattr(label, "to_numpy") else convert(label)
    if not isinstance(label, np.datetime64 | np.timedelta64):
        return label
    seconds = label.astype(f"{label.dtype.kind}8[s]")
    return seconds.item(), (label - seconds).astype("m8[ns]").item()


def distinct(y: Array) -> Array:
    """Each label once, sorted."""
    if y.dtype != object:
        return np.unique(y)
    try:
        labels = sorted(set(y), key=lambda label: (type(label).__name__, repr(label)))
    except TypeError as error:
        raise TypeError(f"a label must be hashable, as a dict's key is: {error}") from None
    with suppress(TypeError):  # enums and mixed types have no order, and keep that of their names
        labels = sorted(labels)
    return np.fromiter(labels, object, len(labels))


def _is_float(label: Any) -> bool:
    return isinstance(label, float | np.floating)
