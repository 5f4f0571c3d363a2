"""Saved models come back the same, and a bad file or a failed save harms nothing."""

import copy
import datetime
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from minigraph.models import LinearRegression, LogisticRegression, NotFittedError, load

FORMAT_1, FORMAT_2 = (Path(__file__).parent / f"format_{version}" for version in (1, 2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def rewrite(path, header=(), **changed):
    """Write the logistic fixture with some entries changed; None leaves one out."""
    with np.load(FORMAT_1 / "logistic.npz") as file:
        arrays = dict(file)
    arrays["header"] = json.dumps(json.loads(arrays["header"].item()) | dict(header))
    np.savez(path, **{name: a for name, a in (arrays | changed).items() if a is not None})


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_round_trip(model, dtype, data, path):
    X, y = pd.DataFrame(data[0].astype(dtype), columns=["a", "b", "größe"]), data[1]
    model.set_params(max_iter=np.int64(900)).fit(X, y).save(path)
    loaded = load(path)
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.feature_names_in_.tolist() == ["a", "b", "größe"]
    for _ in range(2):
        method = "predict_proba" if hasattr(model, "classes_") else "predict"
        assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X), strict=True)
        assert loaded.partial_fit(X, y).loss_curve_ == model.partial_fit(X, y).loss_curve_


def test_a_stream_goes_on_after_each_load(data, path):
    X, Y = data[0], data[0] @ [[1e3, 1], [30, 0], [1, 0]]
    LinearRegression(random_state=np.random.default_rng(0)).partial_fit(X, Y).save(path)
    for _ in range(40):
        load(path).set_params(random_state=0).partial_fit(X, Y).save(path)
    assert load(path).score(X, Y) > 0.99


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", "b"]),
        np.array([True, False]),
        np.array([3, 200], np.uint8),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        np.array(["a", "b"], object),
        np.array([np.int64(1), "1"], object),
        np.array([True, 2.5], object),
    ],
    ids=str,
)
def test_labels_keep_their_type(labels, path):
    LogisticRegression().fit([[0], [1]], labels).save(path)
    assert_array_equal(load(path).predict([[0], [1]]), labels, strict=True)


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=["1", "2"])
def test_stored_files_of_every_format_load(folder):
    """The weights in these files were set to round numbers, which the formulas here repeat."""
    X = pd.DataFrame({"x": [0.5, -1.0], "y": [2.0, 0.25]})
    x, W, b = X.to_numpy(), np.array([[1.0, -2.0, 0.5], [0.25, 0.0, -1.0]]), np.array([0.5, 0, -1])
    models = {file.stem: load(file) for file in folder.glob("*.npz")}
    assert_allclose(models["linear"].predict(X), x @ W + b)
    assert_allclose(models["logistic"].predict_proba(X)[:, 1], expit(x @ W[:, 0] + b[0]))
    assert_allclose(models["softmax"].predict_proba(X), softmax(x @ W + b, axis=1))
    assert_allclose(models["mlp"].predict_proba(X), softmax(np.tanh(x @ W + b) @ W.T, axis=1))
    assert models["logistic"].classes_.tolist() == ["no", "yes"]
    assert models["softmax"].classes_.tolist() == [10, 20, 30]
    for model in models.values():
        assert model.feature_names_in_.tolist() == ["x", "y"]
        model.partial_fit(X, model.predict(X))


def test_format_2_holds_the_optimisers_state_and_class_weights():
    """Each column has mean 0 and spread 1, so the solver's coordinates are the weights."""
    assert load(FORMAT_2 / "softmax.npz").class_weight == {30: 2.5, 10: 0.5}
    assert load(FORMAT_2 / "mlp.npz").class_weight == {"b": 3}
    assert load(FORMAT_2 / "logistic.npz").get_params()["class_weight"] is None
    X = pd.DataFrame({"x": [1.0, -1.0], "y": [-1.0, 1.0]})

    # No error, so no gradient: only the stored velocity of 1, 2... 9 moves the weights.
    model = load(FORMAT_2 / "linear.npz")
    expected = model.coef_ - 0.125 * 0.5 * np.arange(1, 7).reshape(2, 3).T * [[0.75], [2], [1.5]]
    assert_allclose(model.partial_fit(X, model.predict(X)).coef_, expected)

    # Adam's 100th step, after a mean gradient of 1 and a mean square of 4.
    model = load(FORMAT_2 / "logistic.npz")
    b, g = model.intercept_, np.mean(model.predict_proba(X)[:, 1] - [1, 0])
    mean, square = (0.9 + 0.1 * g) / (1 - 0.9**100), (3.996 + 0.001 * g**2) / (1 - 0.999**100)
    assert_allclose(model.partial_fit(X, ["yes", "no"]).intercept_, b - 0.125 * mean / square**0.5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("settings", [{"solver": "adam"}, {"solver": "sgd", "momentum": 0.9}])
def test_saving_between_chunks_changes_nothing(model, settings, dtype, data, path):
    X, y = data[0].astype(dtype), data[1]
    saved = copy.deepcopy(model.set_params(**settings))
    for rows in np.array_split(np.arange(120), 4):
        model.partial_fit(X[rows], y[rows])
        saved.partial_fit(X[rows], y[rows]).save(path)
        saved = load(path)
    assert saved.loss_curve_ == model.loss_curve_


@pytest.mark.parametrize("class_weight", ["balanced", {datetime.date(2021, 1, 1): np.float32(3)}])
def test_class_weights_are_saved(class_weight, path):
    X, y = [[0], [1], [2]], np.array(["2020-01-01", "2020-01-01", "2021-01-01"], "datetime64[ns]")
    model = LogisticRegression(class_weight=class_weight).fit(X, y)
    model.save(path)
    assert load(path).fit(X, y).loss_curve_ == model.loss_curve_


def test_weights_that_were_set_by_hand_are_saved(path):
    model = LinearRegression().fit([[0], [1]], [1, 3])
    model.coef_, model.intercept_ = [5], 2
    model.save(path)
    assert load(path).predict([[1]]) == 7


@pytest.mark.parametrize(
    "edit",
    [
        {"coef_": np.array([[1.0, np.nan]])},
        {"coef_": np.ones((1, 3))},
        {"intercept_": np.array([None])},
        {"classes_": np.array([1, 2, 3])},
        {"feature_names_in_": np.array(["x"])},
    ],
    ids=str,
)
def test_save_refuses_what_would_not_load(edit, path):
    model = load(FORMAT_1 / "logistic.npz")
    model.save(path)
    before = path.read_bytes()
    vars(model).update(edit)
    with pytest.raises(ValueError, match="nothing was saved"):
        model.save(path)
    assert (path.read_bytes(), [*path.parent.iterdir()]) == (before, [path])


def test_save_writes_exactly_the_path_and_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "weights", tmp_path / "latest"
    target.touch(0o600)
    link.symlink_to(target)
    load(FORMAT_1 / "logistic.npz").save(str(link))
    assert sorted(tmp_path.iterdir()) == [link, target]
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert isinstance(load(target), LogisticRegression)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    class Mine(LogisticRegression):
        pass

    def full_disk(file, **arrays):
        file.write(b"half a model")
        raise OSError("No space left on device")

    path.write_bytes(b"old")
    X, days = [[0], [1]], [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]
    with pytest.raises(TypeError, match=r"is a date.*pickle"):
        LogisticRegression().fit(X, days).save(path)
    with pytest.raises(TypeError, match="subclass"):
        Mine().fit(X, [0, 1]).save(path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        LogisticRegression().fit(X, [0, 1]).save(path.parent / "absent" / "model")
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="No space"):
        LogisticRegression().fit(X, [0, 1]).save(path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_truncated_file(path):
    whole = (FORMAT_1 / "logistic.npz").read_bytes()
    for length in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            load(path)


def test_a_changed_weight(path):
    whole = (FORMAT_1 / "logistic.npz").read_bytes()
    path.write_bytes(whole.replace(np.array([1, 0.25]).tobytes(), np.array([1, 0.26]).tobytes()))
    with pytest.raises(ValueError, match=r"damaged.*param_0"):
        load(path)


def test_a_file_of_another_kind(path):
    path.write_text("x,y\n1,2\n")
    with pytest.raises(ValueError, match="not a minigraph model"):
        load(path)


@pytest.mark.parametrize(
    ("cause", "changes"),
    [
        ("version 3, which is newer.*upgrade", {"header": {"version": 3}}),
        ("not a minigraph model", {"header": {"format": "other"}}),
        ("'Forest' is missing or unknown", {"header": {"model": "Forest"}}),
        ("l2 must be", {"header": {"settings": {"l2": "x"}}}),
        ("'seed' is missing or unknown", {"header": {"generator": {"bit_generator": "seed"}}}),
        ("3 classes", {"header": {"classes": [1, 2, 3]}}),
        ("damaged", {"header": {"feature_names": ["x"]}}),
        ("'param_1' is missing", {"param_1": None}),
        ("param_1 should hold", {"param_1": np.zeros(5)}),
        ("optimizer_velocity should hold", {"optimizer_velocity": np.zeros(2)}),
        ("'optimizer_mean' is missing", {"optimizer_steps": 3}),
        ("param_0 should hold finite", {"param_0": np.array([1, np.nan])}),
    ],
)
def test_a_file_with_wrong_contents(cause, changes, path):
    rewrite(path, **changes)
    with pytest.raises(ValueError, match=cause):
        load(path)


def test_an_archive_of_other_arrays(path):
    np.savez(path, weights=np.zeros(3))
    with pytest.raises(ValueError, match="not a minigraph model"):
        load(path)


def test_a_pickle_in_the_file_is_not_run(path, tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return Path.touch, (tmp_path / "mark",)

    rewrite(path, param_0=np.array([LeavesAMark()]))
    with pytest.raises(ValueError, match="pickle"):
        load(path)
    assert not (tmp_path / "mark").exists()


def test_what_the_first_release_pickled_still_opens():
    """It holds models of y = 2x + 1 and of x > 0, and optimisers after one step on w·w."""
    stored = pickle.loads((Path(__file__).parent / "format_1" / "pickled.pkl").read_bytes())
    X = np.linspace(-1, 1, 20)[:, None]
    np.testing.assert_allclose(stored["linear"].predict([[3.0]]), 7)
    assert stored["softmax"]._history.optimizer_state["steps"] == 1
    for name in ("logistic", "softmax", "mlp"):
        assert stored[name].get_params()["class_weight"] is None
        assert stored[name].partial_fit(X, 1 * (X[:, 0] > 0)).predict([[-1], [1]]).tolist() == [
            0,
            1,
        ]
    (sgd,), (adam,) = stored["sgd"].state.values(), stored["adam"].state.values()
    np.testing.assert_allclose([sgd["velocity"], 10 * adam["mean"]], [[2, 4], [2, 4]])
    assert (stored["constant"].name, stored["constant"].value) == ("c", 3)


@pytest.mark.parametrize("name", ["linear", "logistic", "softmax", "mlp"])
def test_what_the_second_release_pickled_still_opens(name):
    """Models of y = 2x + 1 and of x > 0, and what that release's streams gave one chunk later."""
    stored = pickle.loads((FORMAT_2 / "pickled.pkl").read_bytes())
    X = pd.DataFrame({"x": np.linspace(-1, 1, 20), "y": np.cos(np.arange(20.0))})
    y = 2 * X.x + 1 if name == "linear" else np.where(X.x > 0, "high", "low")
    for model in stored["fitted"][name], stored["unfitted"][name].fit(X, y):
        assert model.score(X, y) > 0.89
        assert model.partial_fit(X, y).score(X, y) > 0.89
    stream = stored["streaming"][name].partial_fit(X, y)
    assert stream.n_iter_ == 3
    assert_allclose(getattr(stream, "predict_proba", stream.predict)(X), stored["next_chunk"][name])
    assert isinstance(stored["error"], NotFittedError)


@pytest.mark.parametrize("kind", [np.random.Generator, np.random.RandomState])
@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_a_saved_generator_goes_on_where_it_was(kind, bits, data, path):
    model = LinearRegression(random_state=kind(getattr(np.random, bits)(2))).partial_fit(*data)
    model.random_state.normal()  # a RandomState keeps the second of a pair
    model.save(path)
    loaded = load(path)
    assert type(loaded.random_state) is kind
    assert_array_equal(loaded.partial_fit(*data).coef_, model.partial_fit(*data).coef_)
    assert loaded.random_state.normal() == model.random_state.normal()
