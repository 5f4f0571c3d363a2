"""Data in every usual form is taken, and bad data is refused by name."""

import copy
import datetime
import enum
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from minigraph.models import (
    DataConversionWarning,
    LinearRegression,
    LogisticRegression,
    MLPClassifier,
    NotFittedError,
    SoftmaxRegression,
)

Colour = enum.Enum("Colour", ["RED", "BLUE"])


def frame(X):
    return pd.DataFrame(X, columns=["age", "height", "income"])


def with_entry(array, value, dtype=object):
    changed = array.astype(dtype)
    changed[(5, 1)[: array.ndim]] = value
    return changed


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        frame,
        lambda X: X.astype(np.int16),
        lambda X: frame(X).convert_dtypes(),
        lambda X: frame(X).astype({"age": bool, "height": int}),
        lambda X: [[Decimal(entry) for entry in row] for row in X],
    ],
)
def test_forms_of_X(form, data):
    X, y = data[0].round(), data[1]
    X[:, 0] = X[:, 0] > 0
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]
    assert_allclose(LinearRegression().fit(form(X), pd.Series(y)).coef_, expected[:3])


@pytest.mark.parametrize(
    ("pair", "form"),
    [
        (("no", "yes"), list),
        (("no", "yes"), pd.Series),
        (("z", "a"), lambda y: pd.Series(y, dtype="category")),
        ((True, False), np.array),
        ((True, False), lambda y: pd.array(y, "boolean")),
        ((-7, 2**60), np.array),
        ((0.5, 1.5), list),
        ((b"x", b"y"), list),
        ((1, "1"), list),
        (((0, 1), (1, 0)), pd.Series),
        ((Colour.RED, Colour.BLUE), list),
        ((np.datetime64("2020-01-01"), np.datetime64("2021-01-01")), np.array),
    ],
)
def test_labels_come_back_as_they_went_in(pair, form):
    X, labels = [[0], [1], [8], [9]], [pair[0], pair[0], pair[1], pair[1]]
    for kind in (LogisticRegression, SoftmaxRegression):
        model = kind().fit(X, form(labels))
        assert list(model.predict(X)) == labels
        assert list(model.classes_[model.predict_proba(X).argmax(axis=1)]) == labels
        assert model.score(X, form(labels)) == 1


DAYS = np.array(["2020-01-01", "2020-01-01", "2021-06-01", "2021-06-01"], "datetime64[D]")
SPANS = DAYS - DAYS[0]


@pytest.mark.parametrize(
    "forms",
    [
        [
            DAYS,
            DAYS.tolist(),
            DAYS.astype("M8[ns]"),
            DAYS.astype("M8[s]").tolist(),
            [*pd.Series(DAYS)],
        ],
        [SPANS, SPANS.tolist(), SPANS.astype("m8[ns]"), [*pd.Series(SPANS)]],
        [np.array([0.1, 0.1, 0.7, 0.7], dtype) for dtype in (np.float32, np.float64)],
    ],
    ids=["dates", "durations", "floats"],
)
def test_the_same_labels_in_another_form(forms):
    X = [[0], [1], [8], [9]]
    for fitted in forms:
        model = LogisticRegression().fit(X, fitted)
        for given in forms:
            assert model.score(X, given) == 1
            assert model.partial_fit(X, given, classes=given).score(X[::-1], given) == 0


def test_labels_that_could_never_match_are_refused():
    X, zoned = [[0], [9]], [datetime.datetime(2020, 1, day, tzinfo=datetime.UTC) for day in (1, 2)]
    kinds = [[1, 2], ["1", "2"], [b"1", b"2"], [*Colour], DAYS[1:3], SPANS[1:3], zoned]
    for fitted in kinds:
        model = LogisticRegression().fit(X, fitted)
        for given in (other for other in kinds if other is not fitted):
            with pytest.raises(ValueError, match="another type"):
                model.score(X, given)


BAD = {
    "NaN .* at row 5, column 1": lambda X, y: (with_entry(X, np.nan, float), y),
    "-inf at row 5, column 'height'": lambda X, y: (frame(with_entry(X, -np.inf, float)), y),
    "missing value.*'height'": lambda X, y: (frame(with_entry(X, pd.NA)), y),
    "missing value.* row 5": lambda X, y: (with_entry(X, None).tolist(), y),
    "text at row 0, column 'city': '0123'": lambda X, y: (frame(X).assign(city="0123"), y),
    "text at row 5, column 1: 'tall'": lambda X, y: (with_entry(X, "tall").tolist(), y),
    "column 'day'.*Timestamp": lambda X, y: (frame(X).assign(day=pd.Timestamp(0)), y),
    "dates": lambda X, y: (X.astype("datetime64[s]"), y),
    "X has 120 rows, and y has 119": lambda X, y: (X, y[1:]),
    "no rows": lambda X, y: ([], []),
    "2-D.*reshape": lambda X, y: (X[:, 0], y),
    "same length": lambda X, y: ([[1, 2], [3]], [0, 1]),
    r"y is sparse.*toarray": lambda X, y: (X, sparse.csr_array(y[:, None])),
    "inf at row 5, column 1": lambda X, y: (sparse.csc_array(with_entry(X, np.inf, float)), y),
    "Complex": lambda X, y: (sparse.csr_array(X * 1j), y),
    "masked": lambda X, y: (np.ma.masked_less(X, 0), y),
    "too large": lambda X, y: (X * 1e200, y),
    "y has .*missing": lambda X, y: (X, with_entry(y, None)),
    "y has .*NaN": lambda X, y: (X, with_entry(y, np.nan, float)),
    "sample_weight is negative at row 5": lambda X, y: (X, y, with_entry(y, -1)),
    "sample_weight is zero for every row": lambda X, y: (X, y, 0 * y),
    "sample_weight has inf": lambda X, y: (X, y, with_entry(y, np.inf)),
    "sample_weight has 2": lambda X, y: (X, y, [1, 2]),
}


def test_bad_data_is_named_and_leaves_the_model_as_it_was(model, data):
    X, y = data
    before = pickle.dumps(model.fit(frame(X).iloc[:, :2], y))
    for cause, spoil in BAD.items():
        with pytest.raises((ValueError, TypeError), match=cause):
            model.fit(*spoil(X, y))
        assert pickle.dumps(model) == before


def test_bad_labels(classifier, data):
    X, y = data
    for cause, arguments in {
        "one class": (X, 0 * y),
        "only one class has rows": (X, y, y),
        "continuous": (X, X[:, 0]),
        "one-hot": (X, np.eye(2)[y]),
        "missing label": (X, pd.Series(["a", "b", None] * 40)),
    }.items():
        with pytest.raises(ValueError, match=cause):
            classifier.fit(*arguments)
    assert not [name for name in vars(classifier) if name.endswith("_")]


def test_class_weights_that_cannot_be_meant(classifier, data):
    with pytest.raises(ValueError, match=r"label '1', .* classes \[0, 1\]"):
        classifier.set_params(class_weight={"1": 3}).fit(*data)
    with pytest.raises(ValueError, match="class_weight is zero for every row"):
        classifier.set_params(class_weight={0: 0, 1: 0}).fit(*data)
    with pytest.raises(ValueError, match="give partial_fit a dict"):
        classifier.set_params(class_weight="balanced").partial_fit(*data)


def test_a_chunk_whose_classes_weigh_nothing_is_skipped(classifier, data):
    X, y = data
    classifier.set_params(class_weight={0: 0, 1: 1})
    expected = copy.copy(classifier).partial_fit(X[y == 1], y[y == 1], [0, 1]).predict_proba(X)
    classifier.partial_fit(X[y == 0], y[y == 0], [0, 1])
    for label in (1, 0):
        classifier.partial_fit(X[y == label], y[y == label])
    assert (classifier.predict_proba(X) == expected).all()
    with pytest.raises(ValueError, match="class_weight is zero for every row"):
        classifier.loss_graph(X[y == 0], y[y == 0])
    with pytest.raises(ValueError, match="class_weight is zero for every row"):
        classifier.fit(X, y, sample_weight=1 - y)


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_texts_are_sent_to_a_vectorizer(form):
    with pytest.raises(ValueError, match="TfidfVectorizer"):
        LogisticRegression().fit(form(["a b", "c"]), [0, 1])


def test_three_classes_are_not_for_logistic_regression(data):
    with pytest.raises(ValueError, match="3 classes: use SoftmaxRegression"):
        LogisticRegression().fit(data[0], np.arange(120) % 3)


def test_a_column_of_labels_is_taken_with_a_warning(data):
    with pytest.warns(DataConversionWarning):
        LogisticRegression().fit(data[0], data[1][:, None])


def test_labels_that_the_model_does_not_know(classifier, data):
    X, y = data
    with pytest.raises(ValueError, match="classes="):
        classifier.partial_fit(X[:1], y[:1])
    classifier.partial_fit(X, y)
    for call in (classifier.partial_fit, classifier.loss_graph):
        with pytest.raises(ValueError, match=r"label 2, .* classes \[0, 1\]"):
            call(X, y + 1)
    with pytest.raises(ValueError, match=r"classes=\[0, 1, 2\] differs"):
        classifier.partial_fit(X, y, classes=[0, 1, 2])
    with pytest.raises(ValueError, match="another type"):
        classifier.score(X, y.astype(str))
    assert classifier.score(X, y + 5) == 0


def test_a_regression_never_broadcasts_its_targets(data):
    X, y = data
    model = LinearRegression().fit(X, y)
    assert model.score(X, y[:, None]) == model.score(X, y)
    with pytest.raises(ValueError, match="2 output"):
        model.partial_fit(X, np.eye(2)[y])


def test_columns_must_be_those_of_fit(model, data):
    X, y = frame(data[0]), data[1]
    model.fit(X, y)
    assert model.feature_names_in_.tolist() == ["age", "height", "income"]
    assert_allclose(model.predict(X.to_numpy()), model.predict(X))
    for cause, other in {
        "order differs": X.iloc[:, ::-1],
        "new: 'years'; missing: 'age'": X.rename(columns={"age": "years"}),
        "missing: 'income'": X.iloc[:, :2],
        "X has 2 features, but .* 3": X.to_numpy()[:, :2],
    }.items():
        for call in (
            lambda X, y: model.predict(X),
            model.score,
            model.partial_fit,
            model.loss_graph,
        ):
            with pytest.raises(ValueError, match=cause):
                call(other, y)
    assert not hasattr(model.fit(X.to_numpy(), y), "feature_names_in_")


def test_numbered_columns_are_names_too(data):
    X = pd.DataFrame(data[0])
    with pytest.raises(ValueError, match="order differs"):
        LinearRegression().fit(X, data[1]).predict(X[[2, 1, 0]])


def test_use_before_fit(model, data, tmp_path):
    for call in (lambda: model.predict(data[0]), lambda: model.save(tmp_path / "model")):
        with pytest.raises(NotFittedError, match="not fitted yet: call fit") as caught:
            call()
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), NotFittedError)


@pytest.mark.parametrize(
    "setting",
    [
        {"l2": -1},
        {"l2": np.nan},
        {"tol": "small"},
        {"solver": "newton"},
        {"lr": 0},
        {"momentum": 1},
        {"max_iter": 0},
        {"batch_size": 2.5},
        {"random_state": -1},
        {"class_weight": "even"},
        {"class_weight": {0: -1}},
        {"class_weight": np.ones(2)},
        {"activation": "swish"},
        {"hidden_layer_sizes": (4, 0)},
    ],
    ids=str,
)
def test_bad_settings_are_named_and_the_model_still_predicts(setting, data):
    model = MLPClassifier(4).partial_fit(*data)
    expected = model.predict_proba(data[0])
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        model.set_params(**setting).fit(*data)
    assert_allclose(model.predict_proba(data[0]), expected)


def test_a_stream_cannot_change_its_network(data):
    with pytest.raises(ValueError, match="changed since fit"):
        MLPClassifier(4).partial_fit(*data).set_params(hidden_layer_sizes=5).partial_fit(*data)
