"""Far values are trained on as they are, or refused by row and column."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets

from minigraph.models import LogisticRegression, MLPClassifier


def circles(*edits):
    X, y = datasets.make_circles(300, noise=0.05, factor=0.5, random_state=0)
    spoilt = X.copy()
    for rows, column, value in edits:
        spoilt[rows, column] = value
    return X, spoilt, y


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
def test_an_mlp_learns_beside_a_few_outliers_or_names_them(solver, form):
    X, spoilt, y = circles(([5, 80], 0, 300), (7, 1, -500))
    model = MLPClassifier(16, "tanh", solver=solver, tol=1e-4, random_state=0)
    assert model.fit(form(spoilt), y).score(X, y) > 0.98
    with pytest.raises(ValueError, match=r"999999 at row 5, column 0.* all but 2 row"):
        model.fit(form(circles(([5, 80], 0, 999_999))[1]), y)


@pytest.mark.parametrize("chunks", [3, 60])
def test_a_stream_learns_beside_an_outlier(chunks):
    X, spoilt, y = circles((150, 0, 100))
    model = MLPClassifier(random_state=0)
    for rows in np.array_split(np.arange(300), chunks) * (20 if chunks == 3 else 4):
        model.partial_fit(spoilt[rows], y[rows], classes=[0, 1])
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("rows", [1, 100])
def test_a_stream_refuses_a_wild_value_and_stays_as_it_was(rows):
    X, spoilt, y = circles((0, 1, 999_999))
    before = pickle.dumps(model := LogisticRegression().fit(X, y))
    with pytest.raises(ValueError, match="999999 at row 0, column 1"):
        model.partial_fit(spoilt[:rows], y[:rows])
    assert pickle.dumps(model) == before


def test_a_code_for_missing_that_would_blind_an_mlp_is_refused():
    _, spoilt, y = circles((slice(9, None, 20), 1, -9999))
    with pytest.raises(ValueError, match=r"-9999 at row 9, column 'b'.* all but 15 row"):
        MLPClassifier().fit(pd.DataFrame(spoilt, columns=["a", "b"]), y, np.arange(300))


def test_large_values_that_are_data_stay_apart():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2, 3], [370, 12, 12, 6])
    amounts = np.array([0, 1000, 2000, 0])[y] + rng.normal(size=400)
    X = np.column_stack([amounts, 99_999 * (y == 3)])
    assert MLPClassifier(16, tol=1e-4, random_state=0).fit(X, y).score(X, y) == 1


def test_rare_far_values_that_decide_the_class_are_learned():
    X, y = np.random.default_rng(0).normal(size=(400, 10)), np.zeros(400, int)
    for j in range(10):
        X[4 * j : 4 * j + 4, j], y[4 * j + 2 : 4 * j + 4] = [70, 80, 600, 700], 1
    assert MLPClassifier(16, tol=1e-4, random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("last", [1, 1e4], ids=["a long tail", "a value apart"])
def test_the_loss_is_that_of_the_data_as_given(last):
    X = np.append(np.random.default_rng(0).lognormal(0, 2, 2000), last)[:, None]
    y, model = X[:, 0] > 1, LogisticRegression(l2=0, solver="sgd", lr=1e-12, batch_size=None)
    model.partial_fit(X, y)
    model.coef_, model.intercept_ = np.array([[-1.0]]), np.zeros(1)  # so it grows with every value
    expected = np.mean(np.logaddexp(0, -X[:, 0]) + y * X[:, 0])
    assert model.partial_fit(X, y).loss_curve_[-1] == pytest.approx(expected)


def test_far_rows_of_the_wrong_class_hold_a_weight_down(objective, newton):
    X = np.random.default_rng(1).normal(size=(500, 2))
    y = 1 * (X[:, 0] > 0)
    X[:4, 0], y[:4] = [600, 700, 800, 900], 0
    model = LogisticRegression(solver="adam", random_state=0).fit(X, y)
    assert objective(model, X, y, 1e-4) < 1.03 * objective(newton(X, y, 1e-4), X, y, 1e-4)


def test_the_columns_of_a_long_tail_are_not_copied():
    X = np.random.default_rng(0).lognormal(0, 1.5, (50_000, 60))
    tracemalloc.start()
    MLPClassifier(4, batch_size=1000).partial_fit(X, X[:, 0] > 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
