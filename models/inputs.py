"""Turn what users pass into arrays of finite numbers, or say what is wrong with it.

Some messages contain a fixed phrase because scikit-learn's estimator checks look for it.
"""

import datetime
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from numbers import Number, Real
from typing import Any

import numpy as np

from .protocol import DataConversionWarning, warn
from .solvers.samples import Array, float_type, is_sparse

DATES = (datetime.date, np.datetime64)
DURATIONS = (datetime.timedelta, np.timedelta64)
TEXT = (str, bytes)
UNKNOWN = -1  # the position of a label that is none of the classes


def features(X: Any) -> Array:
    """X as a matrix. An array of numbers, or a CSR matrix of floats, is used without a copy."""
    sparse = is_sparse(X)
    matrix = X if sparse else as_array(X, "X")
    match shape := matrix.shape:
        case (0, *_):
            raise ValueError("X has no rows: it needs at least one sample")
        case (_, 0):
            raise ValueError(
                f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
            )
        case (_, _) if sparse:
            return _sparse_floats(X)
        case (_, _):
            return _finite_numbers(matrix, "X", feature_names(X))
        case (_,) if not sparse and isinstance(matrix[0], TEXT):
            raise ValueError(
                "X holds a text for each sample, and must be a matrix of numbers: make one with "
                "scikit-learn's TfidfVectorizer, or with OneHotEncoder if the texts are categories"
            )
    raise ValueError(
        f"X must be 2-D, with a row for each sample, and has shape {shape}. Reshape "
        "your data: X.reshape(-1, 1) for one feature, X.reshape(1, -1) for one sample, "
        "X.reshape(len(X), -1) for images"
    )


def _sparse_floats(given: Any) -> Array:
    from scipy.sparse import csr_array  # whoever has a sparse matrix has SciPy

    _refuse_complex(given, "X")
    X = csr_array(given)
    if not X.has_canonical_format:
        X = X.copy()  # the user's matrix stays as it is
        X.sum_duplicates()
    X.data = X.data.astype(float_type(X), copy=False)
    if first := _first_not_finite(X.data):
        entries = X.tocoo()
        _refuse_entry(X.data[first], "X", _place(None, entries.row[first], entries.col[first]))
    return X


@np.errstate(all="ignore")
def _first_not_finite(array: Array) -> tuple[int, ...] | None:
    """The index of the first NaN or inf, or None if there is none."""
    # A finite sum settles the usual case, without an array of flags as large as the data.
    if array.dtype.kind != "f" or np.isfinite(array.sum()):
        return None
    return next(zip(*np.nonzero(~np.isfinite(array)), strict=True), None)


def _place(names: Array | None, row: int, column: int | None = None) -> str:
    """Where an entry is, in the words that the user would use."""
    if column is None:
        return f"row {row}"
    if names is None:
        return f"row {row}, column {column}"
    return f"row {row}, column {names[column]!r}"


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
    if names is None or fitted is None or np.array_equal(names, fitted):
        return
    causes = []
    for kind, found, others in ("new", names, fitted), ("missing", fitted, names):
        differing = np.setdiff1d(found, others).tolist()
        if differing:
            causes.append(f"{kind}: {_some(differing)}")
    cause = "; ".join(causes) or "their order differs: follow model.feature_names_in_"
    raise ValueError(f"the feature names of X's columns are not those seen at fit ({cause})")


def numeric_targets(y: Array) -> Array:
    """The targets of a regression: a vector, or a matrix with a column for each output."""
    if y.ndim > 2 or y.size == 0:
        raise ValueError(f"y must be a vector or a matrix of targets, and has shape {y.shape}")
    return _finite_numbers(y, "y")


def per_row(data: Any, what: str, rows: int) -> Array:
    """An array with one entry for each row of X."""
    if data is None:
        raise ValueError("this model requires y to be passed, but the target y is None")
    array = as_array(data, what)
    found = len(array) if array.ndim else "a single value"
    if found != rows:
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
    least = weights.min()
    if least < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}: {least}")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row, which leaves no samples")
    return weights


def as_array(data: Any, what: str) -> Array:
    """Turn a list or a data frame into an array, and keep the type of each entry."""
    if is_sparse(data):
        raise TypeError(f"{what} is sparse, which only X may be: pass {what}.toarray()")
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise ValueError(f"{what} has masked entries: drop or fill the missing values first")
    types = set(data.dtypes) if hasattr(data, "columns") else None
    if types and all(map(_is_number_type, types)):
        return np.asarray(data, np.result_type(*types))  # a bool column would make it all objects
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"the rows of {what} do not all have the same length") from error
    _refuse_complex(array, what)
    if array.dtype.kind == "U" and isinstance(data, Sequence):
        objects = np.array(data, object)  # NumPy turns numbers into text if the list has any text
        return array if all(isinstance(entry, str) for entry in objects.flat) else objects
    return array


def _is_number_type(dtype: Any) -> bool:
    """Whether this is one of NumPy's types for real numbers or bools. pandas has its own too."""
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def is_missing(entry: Any) -> bool:
    """Whether this is None, or is not equal to itself, like NaN, NaT and pandas' NA."""
    return entry is None or str(entry == entry) != "True"


def _finite_numbers(array: Array, what: str, names: Array | None = None) -> Array:
    if array.dtype.kind in "mM":
        raise ValueError(f"{what} holds dates or durations: encode them as numbers")
    if not _is_number_type(array.dtype):
        array = _from_objects(array, what, names)
    if index := _first_not_finite(array):
        _refuse_entry(array[index], what, _place(names, *index))
    return array


def _from_objects(array: Array, what: str, names: Array | None) -> Array:
    """Convert an array of Python objects to float64. Text is refused, even "1.5"."""
    if all(issubclass(kind, Real | np.bool_) for kind in set(map(type, array.flat))):
        return array.astype(np.float64)
    numbers = np.empty(array.shape)
    for index, entry in np.ndenumerate(array):
        if isinstance(entry, TEXT):
            where = _place(names, *index)
            raise ValueError(f"{what} has text at {where}: {str(entry)!r}. Encode it, or drop it")
        try:
            numbers[index] = np.nan if is_missing(entry) else float(entry)
        except TypeError as error:
            raise TypeError(f"{what} has no number at {_place(names, *index)}: {error}") from None
    return numbers


def _some(names: list[str]) -> str:
    """The first five names, and how many more there are."""
    shown = ", ".join(map(repr, names[:5]))
    more = len(names) - 5
    return f"{shown} and {more} more" if more > 0 else shown


# Labels of any type, and the class numbers 0, 1, 2... that stand for them in a graph


def as_labels(y: Array, what: str = "y") -> Array:
    """One label for each row, none of them missing."""
    if y.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected: pass y.ravel()"
        warn(message, DataConversionWarning)
        y = y[:, 0]
    if y.ndim != 1:
        way_out = "For one-hot rows, pass y.argmax(axis=1)"
        raise ValueError(f"{what} has shape {y.shape}, not one label for each row. {way_out}")
    if y.dtype.kind in "iubSU":  # these types have no missing value
        return y
    for label in distinct(y):
        if is_missing(label) or (_is_float(label) and math.isinf(label)):
            raise ValueError(f"{what} has a missing label (NaN, inf or None): {label}")
    return y


def find_classes(y: Array) -> Array:
    """The classes of some training labels."""
    classes = distinct(y)
    fractions = any(_is_float(label) and label % 1 for label in classes)
    # A few different fractions are labels, such as ratings in half stars.
    if fractions and classes.size > np.clip(y.size // 2, 2, 20):
        way_out = "use LinearRegression, or put them in bins"
        raise ValueError(f"y looks continuous, with {classes.size} different labels: {way_out}")
    return classes


def class_numbers(y: Array, classes: Array) -> Array:
    """The position in `classes` of each label."""
    numbers = positions(y, classes)
    if numbers.min() < 0:
        _refuse_label("y", y.item(numbers.argmin()), classes)
    return numbers


def _refuse_label(what: str, label: Any, classes: Array) -> None:
    raise ValueError(f"{what} has the label {label!r}, outside the classes {classes.tolist()}")


def positions(y: Array, classes: Array) -> Array:
    """The position in `classes` of each label, or `UNKNOWN` where it is none of them."""
    if y.dtype.kind == classes.dtype.kind == "f":  # float32's 0.1 is not float64's
        narrower = min(y.dtype, classes.dtype)
        y, classes = y.astype(narrower, copy=False), classes.astype(narrower)
    position = {_key(label): i for i, label in enumerate(classes)}
    number_of = cache(lambda label: position.get(_key(label), UNKNOWN))
    if y.dtype == object:
        return np.fromiter(map(number_of, y), np.intp)
    labels = distinct(y)
    return np.fromiter(map(number_of, labels), np.intp)[np.searchsorted(labels, y)]


def by_class_number(class_weight: Mapping[Any, float], classes: Array) -> dict[int, float]:
    """The weights that were given, by the position of their class.

    A fold of cross-validation may lack a class, so an unknown label is ignored if every class has
    a weight. Otherwise it is probably a typing mistake, and is refused.
    """
    numbers = positions(np.fromiter(class_weight, object), classes).tolist()
    labels = dict(zip(numbers, class_weight, strict=True))
    if UNKNOWN in labels:
        unknown = labels.pop(UNKNOWN)
        if len(labels) < len(classes):
            _refuse_label("class_weight", unknown, classes)
    return {number: float(class_weight[label]) for number, label in labels.items()}


def check_same_kind(y: Array, classes: Array) -> None:
    """Refuse labels that could never equal a class, such as "1" for 1."""
    if {*map(_kind, distinct(y))}.isdisjoint(map(_kind, classes)):
        raise ValueError(f"y's labels are of another type than {classes.tolist()}")


def _kind(label: Any) -> Any:
    """The types that a label can be equal to. A time with a zone never equals one without."""
    if getattr(label, "tzinfo", None):
        return datetime.tzinfo
    for kind in DATES, DURATIONS, (Number, np.bool_), str, bytes:
        if isinstance(label, kind):
            return kind
    return object


def _key(label: Any) -> Any:
    """The label as a dict's key. Python's, NumPy's and pandas' forms of a time get the same."""
    kind = _kind(label)
    if kind not in (DATES, DURATIONS):
        return label
    _, numpy_type = kind
    label = label.to_numpy() if hasattr(label, "to_numpy") else numpy_type(label)
    seconds = label.astype(f"{label.dtype.kind}8[s]")
    # Python's own types cannot hold nanoseconds, so we keep those apart.
    return seconds.item(), (label - seconds).astype("m8[ns]").item()


def distinct(y: Array) -> Array:
    """Each label once, sorted."""
    if y.dtype != object:
        return np.unique(y, return_counts=True)[0]  # with counts it sorts, which is quicker
    try:
        labels = sorted(set(y), key=lambda label: (type(label).__name__, repr(label)))
    except TypeError as error:
        raise TypeError(f"a label must be hashable, as a dict's key is: {error}") from None
    with suppress(TypeError):  # enums and mixed types cannot be compared, so they stay like that
        labels = sorted(labels)
    return np.fromiter(labels, object)


def _is_float(label: Any) -> bool:
    return isinstance(label, float | np.floating)
