"""Points where the obvious rule gives NaN or loses its digits. Each answer is by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minigraph as mg

f32 = np.float32

GRADIENTS = {
    "powers at 0": (lambda x: x**0 + x**1 + x**2 + x**2.5, [0.0], [1]),
    "array exponents at 0": (lambda x: x ** np.arange(3), [0.0] * 3, [0, 1, 0]),
    "negative base": (lambda x: x**3, [-2.0], [12]),
    "exponent of 0": (lambda y: 0.0**y, [2.0, 0.5], [0, 0]),
    "prod, one zero": (mg.prod, [2.0, 0.0, 3.0], [0, 6, 0]),
    "prod, two zeros": (mg.prod, [0.0, 0.0, 3.0], [0, 0, 0]),
    "prod underflows": (mg.prod, [1e-200, 1e-200, 2.0], [2e-200, 2e-200, 0]),
    "tanh's tail": (mg.tanh, [30.0, -800.0], [4 * np.exp(-60), 0]),
    "expm1's tail": (mg.expm1, [-50.0], [np.exp(-50)]),
    "huge divisor": (lambda y: 1e200 / y, [1e200], [-1e-200]),
    "tiny divisor": (lambda y: 1e-200 / y, [1e-200], [-1e200]),
    "arcsinh far out": (mg.arcsinh, [1e200], [1e-200]),
    "arcsin near 1": (mg.arcsin, [1 - 2.0**-40], [(2.0**-39 - 2.0**-80) ** -0.5]),
    "var at an offset": (mg.var, [1e9 - 1, 1e9, 1e9 + 1], [-2 / 3, 0, 2 / 3]),
    "logaddexp at an offset": (lambda x: mg.logaddexp(x, 1e15), [1e15], [0.5]),
    "logaddexp with a mask": (lambda x: mg.logaddexp(x, -np.inf), [3.0], [1]),
    "kinks": (lambda x: mg.abs(x) + mg.relu(x), [0.0], [0]),
    "three-way tie": (mg.max, [1.0, 0.0, 1.0, 1.0], [1 / 3, 0, 1 / 3, 1 / 3]),
    "pairwise tie": (lambda x: mg.minimum(x, 1.0) + mg.maximum(x, x), [1.0], [1.5]),
    "a guarded root": (lambda x: mg.sqrt(mg.relu(x)), [-1.0, 4.0], [0, 0.25]),
}
HESSIANS = {
    "powers at 0": (lambda x: x**0 + x**1 + x**2 + x**3, [0.0], [[2]]),
    "prod, two zeros": (mg.prod, [0.0, 0.0, 3.0], [[0, 3, 0], [3, 0, 0], [0, 0, 0]]),
    "tanh": (mg.tanh, [1e-20, 30.0, 800.0], np.diag([-2e-20, -8 * np.exp(-60), 0])),
    "logaddexp at a tie": (lambda x: mg.logaddexp(*x), [1.0, 1.0], [[0.25, -0.25], [-0.25, 0.25]]),
    "base and exponent": (lambda x: x[0] ** x[1], [2.0, 0.0], [[0, 0.5], [0.5, np.log(2) ** 2]]),
}


@pytest.mark.parametrize("wrap", [lambda f: f, mg.compile], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("transform", "f", "x", "want"),
    [pytest.param(mg.grad, *case, id=name) for name, case in GRADIENTS.items()]
    + [pytest.param(mg.hessian, *case, id=f"hessian: {name}") for name, case in HESSIANS.items()],
)
def test_derivative(wrap, transform, f, x, want):
    assert_allclose(wrap(transform(lambda x: mg.sum(f(x))))(np.array(x)), want, rtol=1e-12)


@pytest.mark.parametrize(
    "f",
    [
        mg.max,
        mg.var,
        mg.prod,
        mg.logsumexp,
        mg.sigmoid,
        mg.softmax,
        mg.exp2,
        mg.linalg.norm,
        lambda x: mg.where(x > 0, x, -1.5),
        lambda x: 2**x / 3 - x**2,
        lambda x: mg.clip(x, 0, 2),
    ],
)
def test_nothing_widens_float32(f):
    gradient = mg.grad(lambda x: mg.sum(f(x)))(mg.variable(np.ones(3, f32)))
    assert {node.dtype for node in gradient.nodes() if node.dtype.kind == "f"} == {np.dtype(f32)}


def test_an_axis_of_length_zero_broadcasts():
    assert_allclose(mg.grad(lambda x: mg.sum(np.zeros((2, 0)) + x[:, None]))(np.ones(2)), [0, 0])


@pytest.mark.parametrize("subscripts", ["ij,jk", "ijk->i", "i1", "...->", "ii->i", "ij->k"])
def test_einsum_refuses_what_numpy_does(subscripts):
    for einsum in (np.einsum, mg.einsum):
        with pytest.raises(ValueError):
            einsum(subscripts, np.ones((2, 3)))


BYTES = np.array([200, 200], np.uint8)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: x / 256, BYTES),
        (lambda x: x == -1, BYTES),
        (lambda x: np.average(x, weights=x), BYTES),
        (np.mean, np.array([2**62] * 3)),
        (lambda x: np.take(x, [True, False, True]), np.arange(3.0)),
        (lambda x: np.where(np.array([1.0, 0.0]), x, 0.5), np.ones(2, f32)),
        (lambda x: np.sum(x, out=None), np.ones(2)),
    ],
)
def test_whole_numbers_and_truth_values_act_as_in_numpy(f, x):
    assert_allclose(f(mg.constant(x)).value, f(x), strict=True)
