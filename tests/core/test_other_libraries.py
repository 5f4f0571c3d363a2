"""Data and habits from pandas, SciPy, matplotlib and PyTorch."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import slopes
from scipy import sparse, special

import minigraph as mg

pytestmark = pytest.mark.filterwarnings("ignore:the matrix subclass")

S = pd.Series([1.0, 2.0, 4.0])
SHUFFLED, HOLE = pd.Series([5.0, 1.0, 3.0], [2, 0, 1]), pd.Series([1.0, np.nan, 4.0])
FRAME = pd.DataFrame({"a": [1.0, 2.0, 5.0], "b": [10.0, 30.0, 20.0]})
MATRIX = np.array([[1.0, 2.0], [3.0, 4.0]]).view(np.matrix)


@pytest.mark.parametrize(
    "f",
    [
        lambda b: ((S - b * S) ** 2).mean(),
        lambda b: np.var(S * b) + (S * b).std(ddof=1) + np.exp(S * b)[1],
        lambda b: ((FRAME * b) ** 2).sum().sum() + np.mean(FRAME * b),
        lambda b: np.sum((SHUFFLED - np.dot(FRAME, b * np.ones(2))) ** 2),
        lambda b: np.sum(np.square(MATRIX @ (b * np.ones(2)))) + MATRIX.sum() * b,
        lambda b: sum(k * v for k, v in enumerate(SHUFFLED * b)),
        lambda b: mg.mse(S * b, SHUFFLED) + mg.var(S * b),
    ],
)
def test_what_means_the_same_works(f):
    value, slope = mg.value_and_grad(f)(0.5)
    assert_allclose([value, slope], [f(0.5), slopes(f, 0.5)], rtol=1e-7)


@pytest.mark.parametrize(
    "f",
    [
        lambda b: (S * b).var(),
        lambda b: np.tanh(S * b).std(),
        lambda b: (S * b * SHUFFLED).sum(),
        lambda b: (SHUFFLED * b)[0],
        lambda b: (HOLE * b).mean(),
        lambda b: (FRAME * b).mean(),
        lambda b: mg.sum((FRAME * b).mean() ** 2),
        lambda b: mg.jacobian(lambda b: (FRAME * b).sum())(b),
        lambda b: (FRAME * b).max().mean(),
        lambda b: np.sum(np.abs(FRAME * b - (FRAME * b).mean())),
        lambda b: (MATRIX * (b * np.eye(2))).sum(),
        lambda b: ((MATRIX * b) ** 2).sum(),
    ],
)
@pytest.mark.parametrize("at", [0.0, 0.5])
def test_what_means_something_else_is_refused(f, at):
    with pytest.raises(TypeError, match=r"np\.asarray"):
        mg.value_and_grad(f)(at)


def test_a_series_as_the_argument():
    with pytest.raises(TypeError, match="ddof"):
        mg.grad(lambda s: s.var())(S)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_factor(form):
    dense = np.array([[0.0, 2.0, 0.0], [1.0, 0.0, 3.0]])
    X, w = form(dense), np.ones(3)
    for f in (lambda w: mg.matmul(X, w), lambda w: mg.matmul(w[None], X.T)[0]):
        assert_allclose(mg.jacobian(f)(w), dense)
        assert_allclose(mg.hessian(lambda w, f=f: np.sum(f(w) ** 2))(w), 2 * dense.T @ dense)
        slope = mg.grad(lambda w, f=f: mg.sqrt(f(w) - 3)[1])(w)  # the other row holds NaN
        assert_allclose(slope, dense[1] / 2)
    for misuse in (lambda: mg.exp(X), lambda: mg.multiply(X, w), lambda: mg.grad(mg.sum)(X)):
        with pytest.raises(TypeError, match="sparse"):
            misuse()


def test_only_what_cannot_change_becomes_an_array():
    x = np.linspace(-1, 1, 5)
    y = mg.sigmoid(x)
    assert_allclose(np.asarray(y), special.expit(x))
    assert float(mg.softplus(0)) == pytest.approx(np.log(2))
    with pytest.raises(mg.GraphError, match="array was made"):
        y.nodes()[0].value = -x
    for convert in (np.asarray, mg.compile(np.asarray), mg.vmap(np.asarray)):
        with pytest.raises((TypeError, mg.GraphError)):
            convert(mg.sigmoid(mg.constant(x)))


def test_plotting_a_result():
    from matplotlib.figure import Figure

    x = np.linspace(-1, 1, 5)
    (line,) = Figure().subplots().plot(x, mg.sigmoid(x))
    assert_allclose(line.get_xydata()[:, 1], special.expit(x))


@pytest.mark.parametrize(
    ("name", "hint"), [("relu", "mg.relu"), ("data", ".value"), ("detach", "stop_gradient")]
)
def test_a_name_from_elsewhere(name, hint):
    with pytest.raises(AttributeError, match=hint):
        getattr(mg.variable(1.0), name)
    with pytest.raises(AttributeError, match=hint):
        setattr(mg.variable(1.0), name, 2.0)


def test_the_users_objects_stay_theirs():
    mine, settings = np.ones(2), {"k": [1.0, 2.0]}
    op = mg.primitive("op", lambda x, s: mine, lambda g, out, x, s: np.multiply(s["k"], mine))
    x = mg.variable([1.0, 1.0])
    y = op(x, s=settings)
    settings["k"][0] = 9
    y.backward(np.ones_like(y))
    mine[:] = 5
    assert (y.value.tolist(), x.grad.tolist()) == ([1, 1], [1, 2])


def test_lists_of_nodes_go_by_identity():
    a, b = mg.variable(0.0), mg.variable(0.0)
    found = (a + b).variables()
    assert found.count(a) == 1 and a not in found[1:]
    found.remove(b)
    assert found[0] is a


def test_reading_a_chain_of_constants_searches_each_node_once(monkeypatch):
    searched, passes = [], mg.Node.passes_gradient_to
    monkeypatch.setattr(mg.Node, "passes_gradient_to", lambda *a: searched.append(1) or passes(*a))

    def f(x):
        c = mg.constant(0.0)
        for _ in range(200):
            c = c + 1
            assert c.value > 0
        return x * c

    assert mg.grad(f)(1.0) == 200 and len(searched) < 1000
