"""Large arrays take faster routes than those of the op table. Each gives what NumPy does."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigraph as mg

RANDOM = np.random.default_rng(0)
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def with_odd_entries(shape, dtype):
    x = RANDOM.normal(size=shape).astype(dtype)
    x.flat[:5] = [0.0, -0.0, np.inf, -np.inf, np.nan]
    return x


@each_float
@pytest.mark.parametrize("n", [*range(-5, 8), 2.5])
def test_powers_and_two_orders_of_slope(n, dtype):
    x, rtol = with_odd_entries(50, dtype), 8 * np.finfo(dtype).eps
    with np.errstate(all="ignore"):
        assert_allclose(mg.power(x, n).value, x**n, rtol, strict=True)
    x, f = abs(x[5:]), lambda x: np.sum(x**n)
    assert_allclose(mg.grad(f)(x), n * x ** (n - 1), rtol, strict=True)
    assert_allclose(mg.hvp(f)(x, x), n * (n - 1) * x ** (n - 1), rtol, strict=True)


@each_float
def test_where_gives_the_very_bits(dtype):
    x, mask = with_odd_entries((64, 40), dtype), RANDOM.random((64, 40)) < 0.5
    choices = [x, x[::-1, ::-1], x[0], x.astype(float), dtype(0), dtype(-0.0), dtype(2), mask]
    for a, b, condition in itertools.product(choices, choices, [mask, ~mask]):
        got, want = mg.where(condition, a, b).value, np.where(condition, a, b)
        assert (got.dtype, got.tobytes()) == (want.dtype, want.tobytes())


@pytest.mark.parametrize("name", ["sum", "max", "min"])
@pytest.mark.parametrize("shape", [(600, 3), (3, 600), (40, 10, 3), (2000, 1)])
def test_reductions(name, shape):
    x = with_odd_entries(shape, np.float32)
    axes = [0, 1, -1, (0, 1), (0, -1), (-2, -1), ()]
    for array, axis, keepdims in itertools.product([x, x.T], axes, [False, True]):
        with np.errstate(all="ignore"):
            want = getattr(np, name)(array, axis, keepdims=keepdims)
        got = getattr(mg, name)(array, axis, keepdims=keepdims).value
        assert_allclose(got, want, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    "subscripts",
    [
        *["ij,jk->ki", "kij,knj->kni", "ijk,kjn->ni", "ijk,jn->i", "ijk,ijk->", "ijk,ijk->j"],
        *["ij,kn->ikjn", "ijk,k->ji", "ijk,->k", "ij,jk,kn->in", "ijkn,jin->nk"],
    ],
)
def test_einsum(subscripts):
    sizes = {"i": 13, "j": 14, "k": 15, "n": 3}
    terms = subscripts.split("->")[0].split(",")
    arrays = [RANDOM.normal(size=[sizes[letter] for letter in term]) for term in terms]
    want = np.einsum(subscripts, *arrays)
    assert_allclose(mg.einsum(subscripts, *arrays).value, want, atol=1e-11, strict=True)


ROWS, GRID = RANDOM.integers(-9, 9, 5000), RANDOM.integers(9, size=(50, 100))
ALL = slice(None)


@each_float
@pytest.mark.parametrize(
    "index",
    [
        *[ROWS, GRID, (ALL, GRID), (..., ROWS), (..., GRID, ALL), (ROWS, ...), (ALL, ..., ROWS)],
        *[(ROWS, ROWS[::-1]), (GRID, GRID[0], GRID[:, :1]), (ROWS, ALL, ROWS), (ROWS, ..., ROWS)],
        *[(ROWS, 1), (None, ROWS), (ROWS, slice(2)), (ALL, ROWS, ..., ALL), ROWS[:400]],
    ],
)
def test_scattering(index, dtype):
    x = np.zeros((9, 10, 11), dtype)
    values = RANDOM.integers(9, size=x[index].shape).astype(dtype)
    np.add.at(x, index, values)
    assert_array_equal(mg.scatter_add(values, index, x.shape).value, x, strict=True)

    def f(y):
        return np.sum(y[index] * values) + np.sum(y) + np.sum(y[index] * values) + y[[0], 0, 0][0]

    assert_array_equal(mg.grad(f)(x), 2 * x + 1 + (np.arange(x.size) == 0).reshape(x.shape))


def test_a_scatter_out_of_range_is_refused():
    index = mg.constant(ROWS)
    total = mg.scatter_add(np.ones((5000, 2)), index, (9, 2))
    index.value = ROWS + 1
    with pytest.raises(IndexError):
        total.forward()


def test_argsort_is_stable():
    smooth = RANDOM.normal(size=(3, 1000))
    for x in (smooth, smooth.round(), np.where(smooth > 2, np.nan, smooth)):
        assert_array_equal(mg.argsort(x).value, np.argsort(x, kind="stable"))
