from functools import partial

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn import linear_model
from threadpoolctl import threadpool_limits

from minigraph.models import LinearRegression, LogisticRegression, MLPClassifier, SoftmaxRegression

CLASSIFIERS = {
    "logistic": LogisticRegression,
    "softmax": SoftmaxRegression,
    "mlp": partial(MLPClassifier, hidden_layer_sizes=(6,), activation="tanh", l2=1e-2, tol=1e-4),
}
MODELS = {"linear": LinearRegression, **CLASSIFIERS}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """NumPy and SciPy each bring a BLAS, and on small data their threads only hinder each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param](random_state=0)


@pytest.fixture(params=CLASSIFIERS)
def classifier(request):
    return CLASSIFIERS[request.param](random_state=0)


@pytest.fixture
def data():
    """Three raw columns of unlike size, and two classes that overlap a little."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(120, 3))
    y = Z @ [2, -1, 1] + 0.5 * rng.normal(size=120) > 0
    return Z * [1, 30, 1000] + [0, 500, -2000], y.astype(int)


@pytest.fixture
def objective():
    """The documented objective of a linear classifier, from scikit-learn's attributes alone."""

    def of(fitted, X, y, l2):
        W = fitted.coef_.astype(float)
        z = X.astype(float) @ W.T + fitted.intercept_
        z = np.column_stack([0 * z, z]) if z.shape[1] == 1 else z
        return np.mean(logsumexp(z, axis=1) - z[np.arange(len(y)), y]) + l2 / 2 * np.sum(W**2)

    return of


@pytest.fixture
def newton():
    """The optimum of that objective, by scikit-learn's Newton solver."""

    def fit(X, y, l2, sample_weight=None, **settings):
        model = linear_model.LogisticRegression(
            **{"solver": "newton-cholesky", "tol": 1e-11} | settings
        )
        alpha = l2 * (len(y) if sample_weight is None else np.sum(sample_weight))
        penalty = {"alpha": alpha} if "alpha" in model.get_params() else {"C": 1 / alpha}  # < 1.10
        return model.set_params(**penalty).fit(X, y, sample_weight)

    return fit
