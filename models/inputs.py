"""Turn what users pass into arrays of finite numbers, or say what is wrong with it.

Some messages contain a fixed phrase because scikit-learn's estimator checks look for it.
"""

import datetime
import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Number, Real
from typing import Any

import numpy as np

from .protocol import DataConversionWarning, warn
from .solvers.samples import Array, blocks, float_type, is_sparse, place


def features(X: Any) -> Array:
    """X as a matrix. An array of numbers, or a CSR matrix of floats, is used without a copy."""
    matrix = X if is_sparse(X) else as_array(X, "X")
    if (shape := matrix.shape)[:1] == (0,):
        raise ValueError("X has no rows: it needs at least one sample")
    if matrix.ndim == 1 and not is_sparse(matrix) and isinstance(matrix[0], str | bytes):
        raise ValueError(
            "X holds a text for each sample, and must be a matrix of numbers: make one with "
            "scikit-learn's TfidfVectorizer, or with OneHotEncoder if the texts are categories"
        )
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be 2-D, with a row for each sample, and has shape {shape}. Reshape "
            "your data: X.reshape(-1, 1) for one feature, X.reshape(1, -1) for one sample, "
            "X.reshape(len(X), -1) for images"
        )
    if not shape[1]:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    return _sparse_floats(X) if is_sparse(X) else _finite_numbers(matrix, "X", feature_names(X))


def _sparse_floats(given: Any) -> Array:
    from scipy.sparse import csr_array  # whoever has a sparse matrix has SciPy

    _refuse_complex(given, "X")
    X = csr_array(given)
    if not X.has_canonical_format:
        X = X.copy()  # the user's matrix stays as it is
        X.sum_duplicates()
    X.data = X.data.astype(float_type(X), copy=False)
    if not (finite := np.isfinite(X.data)).all():
        first = finite.argmin()
        row = np.searchsorted(X.indptr, first, side="right") - 1
        _refuse_entry(X.data[first], "X", place((row, X.indices[first]), None))
    return X


def _refuse_complex(array: Array, what: str) -> None:
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {what} must hold real numbers")


def _refuse_entry(value: float, what: str, where: str) -> None:
    kind = "NaN (a missing value)" if np.isnan(value) else value
    raise ValueError(f"{what} has {kind} at {where}: drop or fill such entries first")


def feature_names(X: Any) -> Array | None:
    """The column names of a data frame, as text."""
    return np.array([*map(str, X.columns)], object) if hasattr(X, "columns") else None


def check_same_names(names: Array | None, fitted: Array | None) -> None:
    """Refuse columns that differ from those at fit. Data without names goes by position."""
    if names is None or fitted is None or list(names) == list(fitted):
        return
    new, missing = np.setdiff1d(names, fitted), np.setdiff1d(fitted, names)
    causes = [f"{kind}: {_some(x)}" for kind, x in [("new", new), ("missing", missing)] if len(x)]
    cause = "; ".join(causes) or "their order differs: follow model.feature_names_in_"
    raise ValueError(f"the feature names of X's columns are not those seen at fit ({cause})")


def numeric_targets(y: Array) -> Array:
    """The targets of a regression: a vector, or a matrix with a column for each output."""
    if y.ndim > 2 or not y.size:
        raise ValueError(f"y must be a vector or a matrix of targets, and has shape {y.shape}")
    return _finite_numbers(y, "y")


def per_row(data: Any, what: str, rows: int) -> Array:
    """An array with one entry for each row of X."""
    if data is None:
        raise ValueError("this model requires y to be passed, but the target y is None")
    array = as_array(data, what)
    if array.shape[:1] != (rows,):
        found = len(array) if array.ndim else "a single value"
        raise ValueError(f"the lengths differ: X has {rows} rows, and {what} has {found}")
    return array


def sample_weights(sample_weight: Any, rows: int) -> Array | None:
    """The weights as float64, or None if all rows count alike."""
    if sample_weight is None:
        return None
    given = np.full(rows, sample_weight) if isinstance(sample_weight, Real) else sample_weight
    weights = per_row(given, "sample_weight", rows)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, and has shape {weights.shape}")
    weights = _finite_numbers(weights, "sample_weight").astype(np.float64)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}: {weights.min()}")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row, which leaves no samples")
    return weights


def as_array(data: Any, what: str) -> Array:
    """Lists, arrays and data frames as an array, with every entry still what it was."""
    if is_sparse(data):
        raise TypeError(f"{what} is sparse, which only X may be: pass {what}.toarray()")
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise ValueError(f"{what} has masked entries: drop or fill the missing values first")
    types = list(data.dtypes) if hasattr(data, "columns") else []
    if types and all(isinstance(each, np.dtype) and each.kind in "fiub" for each in types):
        return np.asarray(data, np.result_type(*set(types)))  # else bools make it all objects
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"the rows of {what} do not all have the same length") from error
    _refuse_complex(array, what)
    if array.dtype.kind == "U" and isinstance(data, list | tuple):
        objects = np.array(data, object)  # NumPy writes numbers out as text if they stand by text
        return array if all(isinstance(entry, str) for entry in objects.flat) else objects
    return array


def is_missing(entry: Any) -> bool:
    """Whether this is None, or unequal to itself as NaN, NaT and pandas' NA are."""
    return entry is None or str(entry == entry) != "True"


def _finite_numbers(array: Array, what: str, names: Array | None = None) -> Array:
    if array.dtype.kind in "mM":
        raise ValueError(f"{what} holds dates or durations: encode them as numbers")
    if array.dtype.kind not in "fiub":
        array = _from_objects(array, what, names)
    if array.dtype.kind == "f":
        for rows in blocks(len(array), array[0].size):
            if not (finite := np.isfinite(array[rows])).all():
                row, *column = np.argwhere(~finite)[0]
                index = (rows.start + row, *column)
                _refuse_entry(array[index], what, place(index, names))
    return array


def _from_objects(array: Array, what: str, names: Array | None) -> Array:
    """Entries that are not plain numbers are looked at one by one. Text is never parsed."""
    if all(issubclass(kind, Real | np.bool_) for kind in set(map(type, array.flat))):
        return array.astype(np.float64)
    numbers = np.empty(array.shape)
    for index, entry in np.ndenumerate(array):
        if isinstance(entry, str | bytes):
            where = place(index, names)
            raise ValueError(f"{what} has text at {where}: {str(entry)!r}. Encode it, or drop it")
        try:
            numbers[index] = np.nan if is_missing(entry) else float(entry)
        except TypeError as error:
            raise TypeError(f"{what} has no number at {place(index, names)}: {error}") from None
    return numbers


def _some(names: Array) -> str:
    return ", ".join(map(repr, names[:5])) + f" and {len(names) - 5} more" * (len(names) > 5)


# Labels of any type, and the class numbers 0, 1, 2... that stand for them in a graph


def as_labels(y: Array, what: str = "y") -> Array:
    """One label for each row, none of them missing."""
    if y.ndim == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected: pass y.ravel()"
        warn(message, DataConversionWarning)
        y = y[:, 0]
    if y.ndim != 1:
        way_out = "For one-hot rows, pass y.argmax(axis=1)"
        raise ValueError(f"{what} has shape {y.shape}, not one label for each row. {way_out}")
    for label in () if y.dtype.kind in "iubSU" else distinct(y):
        if is_missing(label) or (_is_float(label) and math.isinf(label)):
            raise ValueError(f"{what} has a missing label (NaN, inf or None): {label}")
    return y


def find_classes(y: Array) -> Array:
    """The classes of some training labels."""
    classes = distinct(y)
    fractions = any(_is_float(label) and label % 1 for label in classes)
    if fractions and len(classes) > np.clip(len(y) // 2, 2, 20):  # half-star ratings are labels
        way_out = "use LinearRegression, or put them in bins"
        raise ValueError(f"y looks continuous, with {len(classes)} different labels: {way_out}")
    return classes


def class_numbers(y: Array, classes: Array) -> Array:
    """The position in `classes` of each label."""
    if (numbers := positions(y, classes)).min() < 0:
        _refuse_label("y", y[[numbers.argmin()]].tolist()[0], classes)
    return numbers


def _refuse_label(what: str, label: Any, classes: Array) -> None:
    raise ValueError(f"{what} has the label {label!r}, outside the classes {classes.tolist()}")


def positions(y: Array, classes: Array) -> Array:
    """The position in `classes` of each label, or -1 where it is none of them."""
    if y.dtype.kind == classes.dtype.kind == "f":  # float32's 0.1 is not float64's
        narrower = min(y.dtype, classes.dtype, key=lambda dtype: dtype.itemsize)
        y, classes = y.astype(narrower, copy=False), classes.astype(narrower)
    position = {_key(label): i for i, label in enumerate(classes)}
    if y.dtype == object:
        found = {label: position.get(_key(label), -1) for label in set(y)}
        return np.array([found[label] for label in y], np.intp)
    labels = distinct(y)  # each is looked up only once
    numbers = [position.get(_key(label), -1) for label in labels]
    return np.array(numbers, np.intp)[np.searchsorted(labels, y)]


def by_class_number(class_weight: Mapping[Any, float], classes: Array) -> dict[int, float]:
    """The weights of the classes that have one. A fold may lack a class, but a typo is refused."""
    labels = np.fromiter(class_weight, object, len(class_weight))
    numbers = positions(labels, classes).tolist()
    weights = {i: float(class_weight[label]) for i, label in zip(numbers, labels, strict=True)}
    if weights.pop(-1, None) is not None and len(weights) < len(classes):
        _refuse_label("class_weight", labels[numbers.index(-1)], classes)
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
        return np.unique(y, return_counts=True)[0]  # this way it sorts, and is quicker
    try:
        labels = sorted(set(y), key=lambda label: (type(label).__name__, repr(label)))
    except TypeError as error:
        raise TypeError(f"a label must be hashable, as a dict's key is: {error}") from None
    with suppress(TypeError):  # enums and mixed types have no order, and keep that of their names
        labels = sorted(labels)
    return np.fromiter(labels, object, len(labels))


def _is_float(label: Any) -> bool:
    return isinstance(label, float | np.floating)
