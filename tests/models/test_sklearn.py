"""The models keep scikit-learn's contract, and do not need it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import exceptions
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from minigraph.models import LinearRegression, LogisticRegression, MLPClassifier, SoftmaxRegression

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "kind", [LinearRegression, LogisticRegression, SoftmaxRegression, MLPClassifier]
)
@pytest.mark.filterwarnings("ignore:.*does not inherit from")
@pytest.mark.filterwarnings("ignore:.*SCIPY_ARRAY_API is not set")
def test_check_estimator_at_default_settings(kind):
    check_estimator(kind())


def test_in_a_pipeline_under_cross_validation(model, data):
    scores = cross_val_score(make_pipeline(StandardScaler(), model), *data, cv=3)
    assert scores.min() > (0.5 if isinstance(model, LinearRegression) else 0.8)


def test_a_grid_search_in_two_processes(data, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    search = GridSearchCV(LogisticRegression(), {"l2": np.array([1e9, 1e-3])}, n_jobs=2, cv=3)
    assert search.fit(*data).best_params_ == {"l2": 1e-3}


def test_a_clone_has_the_settings_and_nothing_learned(model, data):
    twin = clone(model.fit(*data))
    assert vars(twin) == model.get_params()
    with pytest.raises(exceptions.NotFittedError):
        twin.predict(data[0])


def test_settings():
    assert repr(MLPClassifier((8,), l2=0.5)) == "MLPClassifier(hidden_layer_sizes=(8,), l2=0.5)"
    with pytest.raises(ValueError, match="no setting 'C'"):
        LogisticRegression().set_params(C=1)


def test_sklearns_warning_filters_apply(data):
    with pytest.warns(exceptions.ConvergenceWarning):
        LogisticRegression(max_iter=1).fit(*data)


def test_neither_sklearn_nor_pandas_is_imported(tmp_path):
    script = f"""
import sys
from minigraph.models import LogisticRegression, NotFittedError, load
try:
    LogisticRegression().predict([[0]])
except NotFittedError:
    LogisticRegression().fit([[0], [1]], ["a", "b"]).save({str(tmp_path / "model")!r})
assert load({str(tmp_path / "model")!r}).score([[0], [1]], ["a", "b"]) == 1
assert not {{"sklearn", "pandas"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-W", "error", "-c", script], cwd=ROOT, check=True)
