"""An entry that was not selected adds exactly zero, and nothing warns."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import minigraph as mg

X = np.array([-1.0, 0.0, 4.0])
HOLES = np.array([[1.0, 2.0], [np.nan, np.inf], [3.0, 4.0]])
KEPT = np.array([True, False, True])
own_root = mg.primitive("own_root", np.sqrt, lambda g, out, x: g * 0.5 / np.sqrt(x))

CASES = {
    "sqrt": (lambda x: mg.where(x > 0, mg.sqrt(x), 0), X, [0, 0, 0.25]),
    "elu": (lambda x: mg.where(x > 0, x, mg.exp(x) - 1), [800.0, 0.0], [1, 1]),
    "entropy": (lambda p: mg.where(p > 0, p * mg.log(p), 0), [0.0, 1.0], [0, 1]),
    "sinc": (lambda x: mg.where(x == 0, 1, mg.sin(x) / x), [0.0, np.pi], [0, -1 / np.pi]),
    "arccosh": (lambda x: mg.where(x > 1, mg.arccosh(x), 0), [0.0, 1.25], [0, 4 / 3]),
    "a user's primitive": (lambda x: mg.where(x > 0, own_root(x), 0), X, [0, 0, 0.25]),
    "index": (lambda x: mg.log(x)[2], X, [0, 0, 0.25]),
    "mask": (lambda x: mg.log(x)[X > 0], X, [0, 0, 0.25]),
    "maximum": (lambda x: mg.maximum(mg.log(x), -9), [0.0, 2.0], [0, 0.5]),
    "moved about": (lambda x: mg.stack([x, mg.sqrt(x)]).T.reshape(-1)[[0, 5]], X, [1, 0, 0.25]),
    "running sum": (lambda x: mg.cumsum(mg.sqrt(x[::-1]))[0], X, [0, 0, 0.25]),
    "broadcast": (lambda s: mg.where(X > 0, s * mg.log(X), 0), 2.0, np.log(4)),
    "shared": (lambda x: (r := mg.sqrt(x))[2] + mg.where(x > 0, r, x), X, [1, 1, 0.75 + 0.25]),
    "rows of a product": (lambda w: mg.where(KEPT, (HOLES @ w) ** 2, 0), [1.0, 0.0], [20, 28]),
    "rows of an einsum": (lambda w: mg.einsum("ij,j", HOLES, w)[KEPT], [1.0, 0.0], [4, 6]),
    "a singular matrix": (
        lambda a: np.linalg.slogdet(a)[1][0],
        np.array([np.eye(2), np.ones((2, 2))]),
        [np.eye(2), np.zeros((2, 2))],
    ),
    "a masked row": (
        lambda z: mg.logsumexp(z + np.array([[0.0], [-np.inf]]), 1)[0],
        [0.0, 0.0],
        [0.5, 0.5],
    ),
}


@pytest.mark.parametrize(("f", "x", "want"), CASES.values(), ids=CASES)
def test_the_branch_not_taken(f, x, want):
    def loss(x):
        return mg.sum(f(x))

    variable, compiled = mg.variable(x), mg.compile(mg.grad(loss))
    loss(variable).backward()
    as_graph = mg.grad(loss)(variable).value
    for got in (variable.grad, mg.grad(loss)(x), as_graph, compiled(x), compiled(x)):
        assert_allclose(got, want, rtol=1e-14)
    assert mg.diagnose(loss(variable)) is None


def test_higher_orders_and_jacobians_skip_it_too():
    def root(x):
        return mg.where(x > 0, mg.sqrt(x), 0)

    assert_array_equal(mg.jacobian(root)(X), np.diag([0, 0, 0.25]))
    assert_array_equal(mg.jvp(root, (X,), (np.ones(3),))[1], [0, 0, 0.25])
    assert_array_equal(mg.hessian(lambda x: root(x).sum())(X), np.diag([0, 0, -1 / 32]))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: mg.sqrt(x) ** 2,
        lambda x: x * mg.sqrt(x),
        lambda x: mg.sign(x) * mg.sqrt(x),
        lambda x: mg.where(x >= 0, mg.sqrt(x) ** 2, 0),
    ],
)
def test_a_zero_that_only_happens_to_be_zero_is_not_silent(f):
    with pytest.warns(mg.NonFiniteWarning, match="sqrt"):
        assert np.isnan(mg.grad(f)(0.0))


def test_finite_graphs_run_each_rule_once():
    calls = []
    counted = mg.primitive("counted", np.exp, lambda g, out, x: calls.append(1) or g * out)
    mg.grad(lambda x: mg.where(x > 0, counted(x), 0).sum())(X)
    assert len(calls) == 1


DOSE = np.array([0.0, 4.0])


@pytest.mark.parametrize(
    ("f", "slope", "curvature"),
    [
        (lambda k, d: np.sqrt(d * k), 1, -0.5),
        (lambda k, d: (d / k) ** 0.5, -1, 1.5),
        (lambda k, d: np.sqrt((d * k) * k * k + d * 0), 3, 1.5),
        (lambda k, d: np.sqrt((d / 4) ** k * k), 0.5, -0.25),
        (lambda k, d: np.sqrt(d[:, None] @ k[None]), 1, -0.5),
        (lambda k, d: np.sqrt(np.sum(d[::-1, None] * k, axis=1)), 1, -0.5),
        (lambda k, d: np.sqrt(np.cumsum(d * k) * k), 2, 0),
        (lambda k, d: np.sqrt(np.where(d > 0, k, 0) * k), 1, 0),
        (lambda k, d: np.sqrt(np.concatenate([[0.0], k[None]]) * k), 1, 0),
        (lambda k, d: np.sqrt(mg.matmul(sparse.csr_array(DOSE[:, None]), k[None])), 1, -0.5),
        (lambda k, d: d * np.sqrt(k - np.array([1, 0])), 2, -1),
        (lambda k, d: d @ np.sqrt(k - np.array([1, 0])), 2, -1),
    ],
)
@pytest.mark.usefixtures("without_proof")
def test_an_entry_times_a_constant_zero_adds_nothing(f, slope, curvature):
    def loss(k, dose):
        return mg.sum(f(k, dose))

    for run in (mg.grad(loss), mg.compile(mg.grad(loss))):
        assert_allclose([run(np.float64(1), DOSE), run(np.float64(1), DOSE)], slope)
    assert_allclose(mg.hessian(loss)(1.0, DOSE), curvature, atol=1e-12)


def test_a_zero_that_is_differentiated_is_no_constant():
    def f(k, d):
        return k * d + mg.where(k < 0, mg.sqrt(-k), 0)

    assert mg.grad(lambda d: mg.grad(f)(1.0, d))(0.0) == 1


def test_memory_over_rows_is_linear():
    def peak(rows):
        X = np.ones((rows, 40))
        X[0, 0] = -1
        tracemalloc.start()
        mg.grad(lambda x: sum(mg.where(r > 0, mg.sqrt(r), 0).sum() for r in x))(X)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(3)
    assert peak(200) < 15 * peak(20)
