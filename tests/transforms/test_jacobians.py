import dataclasses
import functools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import minigraph as mg

ways = pytest.mark.parametrize("way", [lambda f: f, mg.compile], ids=["eager", "compiled"])


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@ways
@pytest.mark.parametrize("shape", [(1500, 3), (3, 1500), (700, 600), (600, 700)])
def test_any_shape_in_little_memory(way, shape):
    A, x = np.random.default_rng(0).normal(size=shape) / 30, np.linspace(0, 1, shape[1])
    slopes = way(mg.jacobian(lambda x, A: np.sin(A @ np.exp(x))))
    mg.compile(mg.jacobian(np.sin))(x[:2])  # loads what is needed
    tracemalloc.start()
    found = slopes(x, A)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found, np.cos(A @ np.exp(x))[:, None] * A * np.exp(x), atol=1e-12)
    assert peak < 12 * A.nbytes + 1e6
    assert_allclose(slopes(-x, A), np.cos(A @ np.exp(-x))[:, None] * A * np.exp(-x), atol=1e-12)


def test_compiled_source_does_not_grow():
    curvature, lengths = mg.compile(mg.hessian(rosenbrock)), []
    for size in (10, 100, 800):
        x = np.linspace(-1, 2, size)
        assert_allclose(curvature(x), optimize.rosen_hess(x), atol=1e-9)
        lengths.append(len(curvature.source))
    assert max(lengths) < 3 * lengths[0]


@ways
@pytest.mark.parametrize("size", [3, 400])
@pytest.mark.parametrize("rows", [slice(None), slice(1, None)], ids=["forward", "backward"])
def test_the_branch_not_taken_and_the_warning(way, size, rows):
    x = np.r_[-1.0, 0.0, np.full(size - 2, 4.0)]
    slopes = way(mg.jacobian(lambda x: mg.where(x > 0, mg.sqrt(x), 0)[rows]))
    assert_array_equal(slopes(x), np.diag(0.25 * (x > 0))[rows])
    with pytest.warns(mg.NonFiniteWarning, match="sqrt") as caught:
        found = way(mg.jacobian(lambda x: mg.sqrt(x)[rows]))(abs(x))
    assert len(caught) == 1 and np.isinf(found).sum() == 1 and not np.isnan(found).any()


@pytest.mark.parametrize("rows", [2, 3])
def test_a_rule_that_works_on_arrays_only(rows):
    bessel = mg.primitive("i0", special.i0, lambda g, out, x: g * special.i1(x))
    x = np.arange(3.0)
    assert_allclose(mg.jacobian(lambda x: bessel(x)[:rows])(x), np.diag(special.i1(x))[:rows])


def test_a_jacobian_can_be_differentiated():
    x = np.array([0.5, 1.0, 2.0])
    assert_allclose(mg.grad(lambda x: np.sum(mg.jacobian(np.sin)(x) ** 2))(x), -np.sin(2 * x))
    assert_allclose(mg.vmap(mg.hessian(rosenbrock))(np.stack([x, -x]))[1], optimize.rosen_hess(-x))


def test_a_list_of_scalars_is_an_array():
    def equations(v):
        return [v[0] * v[1] - 2, v[0] - v[1] - 1]

    assert_array_equal(mg.jacobian(equations)([2.0, 1.0]), [[1, 2], [1, -1]])
    assert_array_equal(mg.vjp(equations, [2.0, 1.0])[1](np.ones(2))[0], [2, 1])
    assert_allclose(optimize.fsolve(equations, [3.0, 3.0], fprime=mg.jacobian(equations)), [2, 1])


@ways
def test_has_aux_and_a_result_of_size_one(way):
    def f(w):
        return w[None] @ w[:, None], {"twice": 2 * w, "note": "ok"}

    (value, aux), slope = way(mg.value_and_grad(f, has_aux=True))(np.array([1.0, 2.0]))
    assert (value.tolist(), slope.tolist(), aux["twice"].tolist()) == ([[5]], [2, 4], [2, 4])
    assert way(mg.grad(f, has_aux=True))(np.ones(2))[1]["note"] == "ok"
    with pytest.raises(ValueError, match="has_aux"):
        mg.grad(f)(np.ones(2))
    with pytest.raises(TypeError, match="pair"):
        mg.grad(np.sum, has_aux=True)(np.ones(2))


def test_a_dataclass_is_a_container():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Layer:
        w: np.ndarray
        b: float
        activation: object = np.tanh

        def __post_init__(self):
            assert self.b > 0

    slope = mg.grad(lambda p: -p.activation(p.w).sum() * p.b)(Layer(np.zeros(2), 3.0))
    assert (slope.w.tolist(), slope.b, slope.activation) == ([-3, -3], 0, None)


def test_forward_mode_at_tied_eigenvalues():
    at, direction = (np.eye(2),), (np.array([[1.0, 2.0], [2.0, 3.0]]),)
    assert_allclose(mg.jvp(lambda A: np.linalg.eigvalsh(A).sum(), at, direction)[1], 4)
    with pytest.warns(mg.NonFiniteWarning, match="equal"):
        mg.jvp(np.linalg.eigvalsh, at, direction)


def test_what_a_dataclass_derives_follows_its_fields():
    @dataclasses.dataclass
    class Scale:
        log: float

        def __post_init__(self):
            self.value = np.exp(self.log)

        @functools.cached_property
        def square(self):
            return self.value**2

    scale = Scale(0.0)
    assert scale.square == 1 and mg.grad(lambda s: s.value + s.square)(scale).log == 3
    assert_allclose(mg.vmap(lambda s: s.value)(Scale(np.arange(3.0))), np.exp(np.arange(3)))


def test_rules_that_clip_or_branch():
    clipped = mg.primitive("clipped", np.copy, lambda g, out, x: np.clip(g, -1, 1))
    assert_allclose(mg.jacobian(lambda x: 0.1 * clipped(x))(np.ones(2)), 0.1 * np.eye(2))
    square = mg.primitive("square", np.square, lambda g, out, x: 2 * g * x if g.any() else 0 * x)
    assert_allclose(mg.jvp(square, (np.ones(2),), (np.ones(2),))[1], 2)


@ways
def test_a_tall_jacobian_with_a_time_of_zero(way):
    t = np.linspace(0, 4, 300)
    found = way(mg.jacobian(lambda p: p[0] * np.sqrt(p[1] * t)))(np.array([2.0, 1.0]))
    assert_allclose(found, np.sqrt(t)[:, None] * [1, 1])
