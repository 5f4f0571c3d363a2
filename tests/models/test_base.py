"""Minibatch solvers, streams, the loss graph, and what a fit leaves behind."""

import pickle
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from minigraph.models.solvers.descent import Descent
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax, softmax
from sklearn import datasets, linear_model
from sklearn.model_selection import train_test_split

import minigraph as mg
from minigraph.models import (
    LinearRegression,
    LogisticRegression,
    MLPClassifier,
    SoftmaxRegression,
    base,
    losses,
)


@pytest.mark.parametrize(
    "settings", [{"solver": "adam"}, {"solver": "sgd"}, {"solver": "sgd", "momentum": 0.9}]
)
def test_minibatch_solvers_come_close_on_raw_data(settings, data, objective, newton):
    X, y = data
    model = LogisticRegression(l2=0.01, random_state=0, **settings).fit(X, y)
    assert objective(model, X, y, 0.01) < 1.02 * objective(newton(X, y, 0.01), X, y, 0.01)

    Y = np.column_stack([1e6 + X @ [1e3, 30, 1], 1e-6 * X[:, 0]])
    assert LinearRegression(random_state=0, **settings).fit(X, Y).score(X, Y) > 0.999


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "digits", "iris"])
def test_the_default_mlp_on_raw_data(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, random_state=1)
    assert MLPClassifier(random_state=0).fit(X, y).score(X_test, y_test) > 0.94


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_the_mlp_learns_what_no_line_can(activation, solver):
    X, y = datasets.make_circles(200, noise=0.05, factor=0.5, random_state=0)
    model = MLPClassifier(16, activation, solver=solver, tol=1e-4, random_state=0)
    assert model.fit(1000 * X + 5e4, y).score(1000 * X + 5e4, y) == 1


def test_the_mlps_attributes_are_the_network_on_raw_features(data):
    X, y = data
    model = MLPClassifier((5, 4), "logistic", l2=0.01, tol=1e-3, random_state=0).fit(X, y)
    (W1, W2, W3), (b1, b2, b3) = model.coefs_, model.intercepts_
    log_p = log_softmax(expit(expit(X @ W1 + b1) @ W2 + b2) @ W3 + b3, axis=1)
    assert_allclose(model.predict_log_proba(X), log_p)
    graph = model.loss_graph(X, y)
    penalty = 0.01 / 2 * sum(np.sum(W**2) for W in model.coefs_)
    assert graph.value == pytest.approx(penalty - log_p[np.arange(len(y)), y].mean())
    assert [node.name for node in graph.variables()] == ["W1", "b1", "W2", "b2", "W3", "b3"]


def test_an_mlp_without_hidden_layers_is_softmax_regression(data):
    bare = MLPClassifier((), solver="lbfgs").fit(*data)
    assert_allclose(bare.coefs_[0].T, SoftmaxRegression().fit(*data).coef_, rtol=1e-4)


def test_softmax_regression_on_the_squared_error():
    X, y = datasets.load_iris(return_X_y=True)
    model = SoftmaxRegression(loss="mse").fit(X, y)
    errors = softmax(X @ model.coef_.T + model.intercept_, axis=1) - np.eye(3)[y]
    expected = np.sum(errors**2) / len(X) + 1e-4 / 2 * np.sum(model.coef_**2)
    assert model.loss_curve_[-1] == pytest.approx(expected)
    assert model.score(X, y) > 0.97


@pytest.mark.parametrize("source", [int, np.random.RandomState, np.random.default_rng])
def test_random_state_fixes_the_run(source, data):
    def curve(seed):
        model = LogisticRegression(solver="adam", tol=1e-3, random_state=source(seed))
        return model.fit(*data).loss_curve_

    assert curve(1) == curve(1) != curve(2)


# The loss graph


def test_the_loss_graph_is_what_training_minimised(model, data):
    weights = np.arange(120) % 4
    model.set_params(solver="lbfgs", l2=0.01, tol=1e-7).fit(*data, weights)
    graph = model.loss_graph(*data, weights)
    assert graph.value == pytest.approx(model.loss_curve_[-1], rel=1e-9)
    graph.backward()
    assert abs(graph.variables()[-1].grad).max() < 1e-4


def test_the_loss_graph_before_and_after_fit(model, data):
    X, y = data
    before = model.loss_graph(X, y)
    assert not [name for name in vars(model) if name.endswith("_")]
    predicted = model.fit(X, y).predict(X)
    after = model.loss_graph(X[:9], y[:9])
    for graph in (before, after):
        mg.assert_gradients(graph)
        assert all(node.name for node in graph.variables())
    after.variables()[0].value = 0 * after.variables()[0].value
    assert_array_equal(model.predict(X), predicted)


# float32 and memory


def test_float32_stays_float32(model, data):
    X, y = data[0].astype(np.float32), data[1]
    for train in (model.fit, model.partial_fit):
        train(X, y)
        graph = model.loss_graph(X, y, np.arange(120))
        assert {node.dtype for node in graph.nodes() if node.dtype.kind == "f"} == {X.dtype}
        assert getattr(model, "predict_proba", model.predict)(X).dtype == np.float32


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_the_data_is_never_copied_whole(model, dtype):
    X = np.random.default_rng(0).integers(0, 255, (100_000, 100), np.uint8).astype(dtype)
    y = X[:, 0] > 100
    tracemalloc.start()
    size = {} if model.solver == "lbfgs" else {"batch_size": 1000}
    model.set_params(max_iter=1, **size).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size * 4 / 4  # a quarter of its size in float32


# Streams


@pytest.mark.parametrize(("chunks", "passes"), [(120, 3), (6, 20)])
def test_a_stream_learns_from_raw_chunks(classifier, chunks, passes, data):
    X, y = data
    labels = np.array(["no", "yes"])[y]
    for rows in np.array_split(np.arange(120), chunks) * passes:
        classifier.partial_fit(X[rows], labels[rows], classes=["yes", "no"])
    assert classifier.score(X, labels) > 0.9
    assert classifier.n_iter_ == len(classifier.loss_curve_)


def test_a_stream_whose_first_chunk_shows_a_sliver_of_the_range():
    rng = np.random.default_rng(0)
    model = LinearRegression(random_state=0)
    for spread in [1e-6, *[100] * 40]:
        X = rng.normal(5000, spread, (256, 2))
        model.partial_fit(X, X @ [3, -2] + rng.normal(size=256))
    assert_allclose(model.coef_, [3, -2], rtol=0.01)


def test_weights_count_across_chunks():
    model, X = LinearRegression(solver="sgd", lr=0.01), np.ones((8, 1))
    for _ in range(300):
        model.partial_fit(X, np.zeros(8)).partial_fit(X, np.ones(8), sample_weight=np.full(8, 3))
    assert model.predict(X[:1]) == pytest.approx(0.75, abs=0.01)


def test_partial_fit_goes_on_from_fit_and_fit_starts_afresh(model, data):
    X, y = data
    curve, loss = model.fit(X, y).loss_curve_, model.loss_graph(X, y).value
    model.partial_fit(X[:40], y[:40])
    assert model.loss_graph(X, y).value == pytest.approx(loss, rel=0.02)
    assert model.loss_curve_[:-1] == curve
    assert model.fit(X, y).loss_curve_ == curve


def test_a_pickled_stream_goes_on_exactly(model, data):
    twin = pickle.loads(pickle.dumps(model.partial_fit(*data)))
    assert twin.partial_fit(*data).loss_curve_ == model.partial_fit(*data).loss_curve_


def test_a_stream_follows_changed_settings(data):
    model = LogisticRegression(batch_size=None).partial_fit(*data).set_params(l2=5, solver="sgd")
    expected = model.loss_graph(*data).value
    assert model.partial_fit(*data).loss_curve_[-1] == pytest.approx(expected)


# Failure and interruption


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("lr", [1e5, 1e30, 1e150, 1e300])
def test_divergence_is_an_error_that_loses_nothing(model, solver, lr, data):
    model.partial_fit(*data).set_params(solver=solver, lr=lr, l2=0.01)
    before = pickle.dumps(model)
    for train in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=r"diverged.*learning rate.*smaller lr"):
            train(*data)
        assert pickle.dumps(model) == before


@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
@pytest.mark.parametrize("batches", [0, 9])
def test_ctrl_c_keeps_the_iterations_that_finished(solver, batches, data, monkeypatch):
    X, y = data
    model = SoftmaxRegression(solver=solver, random_state=0).fit(X, 1 - y)
    allowed, batch = list(range(batches)), base._value_and_grad

    def interrupted(*arguments):
        if not allowed:
            raise KeyboardInterrupt
        allowed.pop()
        return batch(*arguments)

    monkeypatch.setattr(base, "_value_and_grad", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.score(X, y if batches else 1 - y) > 0.8


def test_training_runs_compiled(model, data, monkeypatch):
    compiled = mg.compile(mg.value_and_grad(losses.objective))
    monkeypatch.setattr(base, "_value_and_grad", compiled)
    model.partial_fit(*data, sample_weight=1 + data[1])
    assert "def objective" in compiled.source


def test_verbose_shows_a_bar_and_the_default_prints_nothing(data, capsys):
    LogisticRegression().fit(*data)
    assert capsys.readouterr() == ("", "")
    model = LogisticRegression(verbose=True).fit(*data)
    assert f"{model.n_iter_}/{model.n_iter_}" in capsys.readouterr().out


@pytest.mark.parametrize("wild", [100, 1000])
def test_one_far_row_that_fits_the_model_leaves_it_alone(wild):
    rng = np.random.default_rng(0)
    X, chunk = rng.normal(size=(10_000, 2)), rng.normal(size=(100, 2))
    chunk[0, 0] = wild
    model = LinearRegression(random_state=0).fit(X, X @ [3, -1])
    assert_allclose(model.partial_fit(chunk, chunk @ [3, -1]).coef_, [3, -1], rtol=0.02)
    far = chunk + 10 * wild
    assert_allclose(model.partial_fit(far, far @ [3, -1]).coef_, [3, -1], rtol=0.05)


@pytest.mark.parametrize("kind", [LinearRegression, LogisticRegression])
def test_float32_keeps_the_small_difference_of_two_large_columns(kind):
    rng = np.random.default_rng(0)
    start, duration = rng.uniform(0, 1e6, 2000).round(), rng.integers(0, 10, 2000)
    X = np.column_stack([start, start + duration]).astype(np.float32)  # exactly
    y = duration if kind is LinearRegression else duration > 4
    assert kind().fit(X, y).score(X, y) > 0.9999


def test_a_chosen_rate_that_diverges_on_a_chunk_is_cut(monkeypatch):
    monkeypatch.setattr(Descent, "default_rate", lambda *_: 20.0)
    X = np.random.default_rng(0).normal(size=(640, 2))
    model = LinearRegression(solver="sgd", random_state=0).partial_fit(X, X @ [3, -1])
    assert_allclose(model.coef_, [3, -1], rtol=0.05)


def test_float32_columns_that_share_a_code_for_missing():
    X = np.random.default_rng(0).normal(size=(1000, 3)).astype(np.float32)
    y = X @ [2, -1, 1]
    X[:5, :2] = 999999999
    wide = np.column_stack([X[:, 0], X[:, 1].astype(float) - X[:, 0], X[:, 2]])
    wide /= wide.std(axis=0)  # the same model in well-conditioned coordinates
    best = linear_model.LinearRegression().fit(wide, y).score(wide, y)
    assert LinearRegression().fit(X, y).score(X, y) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
def test_fits_in_threads_agree_and_leave_the_warning_filters_alone(solver, data, monkeypatch):
    def fit(l2):
        model = SoftmaxRegression(l2=l2, solver=solver, tol=1e-3, random_state=0)
        return model.fit(*data).partial_fit(*data).loss_curve_

    penalties = [0.01, 0.1, 1.0] * 2
    expected = [*map(fit, penalties)]
    with monkeypatch.context() as patch, ThreadPoolExecutor(3) as pool:
        patch.delattr(warnings, "catch_warnings")  # it edits the filters of every thread
        assert [*pool.map(fit, penalties)] == expected
