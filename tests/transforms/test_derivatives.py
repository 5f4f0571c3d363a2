import collections
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import minigraph as mg

X = np.array([0.3, -1.2, 0.8])


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_derivatives_match_scipys_closed_forms():
    assert_allclose(mg.grad(rosenbrock)(X), optimize.rosen_der(X))
    assert_allclose(mg.hessian(rosenbrock)(X), optimize.rosen_hess(X))
    assert_allclose(mg.hvp(rosenbrock)(X, X[::-1]), optimize.rosen_hess_prod(X, X[::-1]))


@pytest.mark.parametrize(
    ("method", "name", "second"),
    [("trust-exact", "hess", mg.hessian), ("trust-ncg", "hessp", mg.hvp)],
)
def test_scipy_needs_no_glue(method, name, second):
    def f(x, shift):
        return rosenbrock(x - shift)

    found = optimize.minimize(
        f, X, args=(0.5,), method=method, jac=mg.grad(f), tol=1e-10, **{name: second(f)}
    )
    assert_allclose(found.x, 1.5, rtol=1e-6)


def test_any_order():
    f = mg.sin
    for order in range(1, 6):
        f = mg.grad(f)
        assert_allclose(f(0.5), np.sin(0.5 + order * np.pi / 2))


def test_nested_derivatives_are_not_confused():
    assert mg.grad(lambda x: x * mg.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert mg.grad(lambda x: x * mg.grad(lambda y: x * y)(x))(3.0) == 6
    assert mg.grad(lambda x, y: x * y * y, (0, 1))(*[mg.variable(2.0)] * 2)[1].value == 8


def test_a_gradient_that_depends_on_a_variable_stays_in_its_graph():
    w = mg.variable(3.0)
    f = w + mg.grad(lambda x: w * x * x)(1.0) ** 2
    assert w.grad is None
    f.backward()
    assert w.grad == 25
    w.value = 1.0
    assert f.forward().value == 5


def test_results_are_plain_and_the_callers_own():
    data = mg.constant(X)
    value, (a, b) = mg.value_and_grad(lambda a, b: mg.sum((a + b) * data), (0, 1))(X, X)
    assert (type(value), type(a)) == (np.float64, np.ndarray)
    a[:] = 0
    assert_array_equal(b, X)
    assert type(mg.hessian(mg.exp)(0)) is np.float64


def test_containers_keep_their_structure():
    Pair = collections.namedtuple("Pair", "w b")
    params = {"layers": [Pair(np.ones(2, np.float32), 3)], "scale": [1, 2], "unused": (X, None)}
    got = mg.grad(lambda p: mg.sum(p["layers"][0].w * p["scale"]) * p["layers"][0].b)(params)
    (layer,) = got["layers"]
    assert (layer.w.dtype, layer.w.tolist(), layer.b) == (np.float32, [3, 6], 3)
    assert (got["scale"].tolist(), got["unused"][0].tolist(), got["unused"][1]) == (
        [3, 3],
        [0, 0, 0],
        None,
    )


def test_vjp_jvp_and_jacobian_agree_with_the_matrix():
    matrix, u = np.arange(6.0).reshape(2, 3), np.array([1.0, -2.0])
    want = np.cos(matrix @ X)[:, None] * matrix

    def f(x):
        return np.sin(matrix @ x)

    value, pullback = mg.vjp(f, X)
    assert_allclose(value, f(X))
    assert_allclose(pullback(u)[0], u @ want)
    assert_allclose(mg.jvp(f, (X,), (X,))[1], want @ X)
    assert_allclose(mg.jacobian(f)(X), want)
    assert_allclose(mg.grad(lambda v: mg.jvp(f, (X,), (v,))[1] @ u)(X), u @ want)
    assert_allclose(pullback(mg.variable(u))[0].value, u @ want)


def test_container_results():
    def f(p):
        return {"sum": p["a"] + p["b"], "both": (p["a"] * p["b"], 7.0)}

    at = {"a": 2.0, "b": 3.0}
    assert mg.jacobian(f)(at) == {
        "sum": {"a": 1, "b": 1},
        "both": ({"a": 3, "b": 2}, {"a": 0, "b": 0}),
    }
    assert mg.jvp(f, (at,), ({"b": 1.0, "a": 0.0},))[1] == {"sum": 1, "both": (2, 0)}
    assert mg.vjp(f, at)[1]({"both": (1.0, 1.0), "sum": 10.0}) == ({"a": 13, "b": 12},)


def test_hessian_blocks_and_empty_arrays():
    assert mg.hessian(lambda x, y: x * x * y, (0, 1))(2.0, 3.0) == ((6, 4), (4, 0))
    assert mg.jacobian(lambda x: x[:0])(X).shape == (0, 3)
    assert mg.hessian(mg.sum)(np.ones((2, 3))).shape == (2, 3, 2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mg.grad(mg.exp)(X), r"scalar.*\(3,\)"),
        (lambda: mg.grad(lambda x: (x, x))(1.0), "tuple"),
        (lambda: mg.grad(lambda x: None)(1.0), "return"),
        (lambda: mg.grad(mg.exp, 1)(1.0), "argnums"),
        (lambda: mg.grad(mg.exp, (0, -1))(1.0), "twice"),
        (lambda: mg.grad(mg.exp)(1j), "real"),
        (lambda: mg.vjp(mg.exp, X)[1](1.0), r"\(\).*\(3,\)"),
        (lambda: mg.jvp(mg.exp, X, X), "tuple"),
        (lambda: mg.hvp(rosenbrock)(X, X[:1]), r"\(1,\).*\(3,\)"),
    ],
)
def test_bad_calls_name_their_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_intermediate_gradients_are_dropped_as_they_are_used():
    def chain(x):
        for _ in range(40):
            x = x * 1.01
        return x.sum()

    x = np.ones(50_000)
    _, pullback = mg.vjp(chain, x)
    tracemalloc.start()
    pullback(1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * x.nbytes
