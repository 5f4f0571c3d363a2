"""Saved models come back the same, and a bad file or a failed save harms nothing."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from minigraph.models import LinearRegression, LogisticRegression, load

FORMAT_1 = Path(__file__).parent / "format_1"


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


def test_files_of_format_1_still_load():
    """The weights in these files were set to round numbers, which the formulas here repeat."""
    X = pd.DataFrame({"x": [0.5, -1.0], "y": [2.0, 0.25]})
    x, W, b = X.to_numpy(), np.array([[1.0, -2.0, 0.5], [0.25, 0.0, -1.0]]), np.array([0.5, 0, -1])
    models = {file.stem: load(file) for file in FORMAT_1.glob("*.npz")}
    assert_allclose(models["linear"].predict(X), x @ W + b)
    assert_allclose(models["logistic"].predict_proba(X)[:, 1], expit(x @ W[:, 0] + b[0]))
    assert_allclose(models["softmax"].predict_proba(X), softmax(x @ W + b, axis=1))
    assert_allclose(models["mlp"].predict_proba(X), softmax(np.tanh(x @ W + b) @ W.T, axis=1))
    assert models["logistic"].classes_.tolist() == ["no", "yes"]
    assert models["softmax"].classes_.tolist() == [10, 20, 30]
    for model in models.values():
        assert model.feature_names_in_.tolist() == ["x", "y"]
        model.partial_fit(X, model.predict(X))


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
        ("version 2, which is newer.*upgrade", {"header": {"version": 2}}),
        ("not a minigraph model", {"header": {"format": "other"}}),
        ("'Forest' is missing or unknown", {"header": {"model": "Forest"}}),
        ("l2 must be", {"header": {"settings": {"l2": "x"}}}),
        ("3 classes", {"header": {"classes": [1, 2, 3]}}),
        ("damaged", {"header": {"feature_names": ["x"]}}),
        ("'param_1' is missing", {"param_1": None}),
        ("param_1 should hold", {"param_1": np.zeros(5)}),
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
