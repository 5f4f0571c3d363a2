"""Singular matrices and repeated values: the slope where it exists, and a warning elsewhere."""

import itertools

import numpy as np
import pytest
from numpy.linalg import det, eigh, eigvalsh, norm, svd
from numpy.testing import assert_allclose
from references import slopes

import minigraph as mg

RANDOM = np.random.default_rng(0)
TURN = np.linalg.qr(RANDOM.normal(size=(3, 3)))[0]
W = RANDOM.normal(size=(3, 3))
both_ways = pytest.mark.parametrize("wrap", [lambda f: f, mg.compile], ids=["eager", "compiled"])


def by_permutations(a):
    """Leibniz's formula, a polynomial that the elementwise rules differentiate exactly."""
    orders = np.array(list(itertools.permutations(range(len(a)))))
    signs = det(np.eye(len(a))[orders])
    return np.sum(signs * np.prod(a[np.arange(len(a)), orders], axis=1))


DETERMINANTS = {
    "regular": W,
    "rank 2": np.arange(1.0, 10).reshape(3, 3),
    "rank 2 but for rounding": np.arange(1.0, 10).reshape(3, 3) / 10,
    "nearly singular": TURN @ np.diag([1, 1e-7, 1e-13]) @ W,
    "rank 1": np.outer([1.0, 2, 3], [1, -1, 2]),
    "zero": np.zeros((3, 3)),
    "one entry": np.zeros((1, 1)),
}


@both_ways
@pytest.mark.parametrize("a", DETERMINANTS.values(), ids=DETERMINANTS)
def test_det_has_every_order_of_slope(wrap, a):
    v = W[: len(a), : len(a)]

    def third(f):
        return mg.grad(lambda a: np.sum(v.T * mg.hvp(f)(a, v)))

    for transform in (mg.grad, mg.hessian, third):
        assert_allclose(wrap(transform(det))(a), transform(by_permutations)(a), atol=1e-12)


def test_det_that_underflows_or_holds_a_nan():
    assert_allclose(mg.grad(det)(np.diag([1e-200, 1e-200])), np.diag([1e-200, 1e-200]))
    stack = np.array([[[1, 2], [2, 4]], [[np.nan, 0], [0, 1]]])
    assert_allclose(mg.grad(lambda a: det(a)[0])(stack), [[[4, -2], [-2, 1]], np.zeros((2, 2))])


@both_ways
@pytest.mark.parametrize(
    "f",
    [
        *(lambda x, p=p: norm(x, p) for p in [None, 1, 2, np.inf, "nuc"]),
        *(lambda x, p=p: np.sum(norm(x, p, axis=1)) for p in [None, 1.5, 3]),
        lambda x: np.std(x + 0.1) + np.sum(np.std(x, axis=0, ddof=1)),
        lambda x: np.sum(np.hypot(*x)),
    ],
)
def test_sizes_have_slope_zero_at_zero(wrap, f):
    assert_allclose(wrap(mg.grad(f))(np.zeros((2, 3))), np.zeros((2, 3)), atol=1e-15)


@both_ways
@pytest.mark.parametrize("size", [norm, np.std, lambda x: np.hypot(*x), lambda x: norm(x, 3)])
def test_no_wrong_curvature_of_a_squared_size_at_zero(wrap, size):
    def f(x):
        return size(x) ** 2

    x, v = np.zeros(2), np.array([1.0, -1])
    for curvature in (mg.hessian(f), lambda x: mg.jvp(mg.grad(f), (x,), (v,))[1]):
        with pytest.warns(mg.NonFiniteWarning):
            assert np.isnan(wrap(curvature)(x)).any()


def test_distances_between_points_with_the_diagonal_left_in():
    def f(x):
        return np.sum(norm(x[:, None] - x, axis=-1))

    assert_allclose(mg.grad(f)(W), slopes(f, W), atol=1e-9)
    assert_allclose(mg.hessian(f)(W), slopes(mg.grad(f), W), atol=1e-8)


def turned(*values):
    return TURN @ np.diag(values) @ TURN.T


def matrix_function(a, h):
    values, vectors = eigh(a)
    return np.sum(W * (vectors * h(values) @ vectors.T))


HAS_SLOPE = {
    "trace": (lambda a: np.sum(eigvalsh(a)), np.eye(3)),
    "log det": (lambda a: np.sum(np.log(eigh(a)[0])), turned(2, 2, 5)),
    "a penalty at its minimum": (lambda a: np.sum((eigvalsh(a) - 1) ** 2), turned(1, 1, 1)),
    "the value above a tie": (lambda a: eigvalsh(a)[-1], np.diag([1.0, 1, 3])),
    "the vector above a tie": (lambda a: (W[0] @ eigh(a)[1][:, -1]) ** 2, np.diag([1.0, 1, 3])),
    "a component at rank 1": (lambda a: (W[0] @ eigh(a)[1][:, -1]) ** 2, turned(0, 0, 3)),
    "nuclear norm": (lambda a: norm(a, "nuc"), np.eye(3, 2)),
    "squares at rank 1": (lambda a: np.sum(svd(a)[1] ** 2), np.outer(W[0], W[1, :2])),
    "spectral norm at rank 1": (lambda a: norm(a, 2), np.outer(W[0], W[1])),
    "the first singular vector": (lambda a: (W[0] @ svd(a)[0][:, 0]) ** 2, np.diag([3.0, 1, 1])),
    "a null vector": (lambda a: (W[0] @ svd(a)[2][-1]) ** 2, np.vstack([W[:2], W[:2] * 2])),
    "pinv": (lambda a: np.sum(W[:2] * np.linalg.pinv(a)), np.eye(3, 2)),
    "pinv with a cutoff": (lambda a: np.sum(W[:2] * np.linalg.pinv(a, 1e-3)), np.eye(3, 2)),
    "a cutoff at rank 1": (lambda v: np.sum(W * np.linalg.pinv(np.outer(v, v), 1e-6)), W[0]),
    "lstsq at rank 1": (lambda v: np.linalg.lstsq(np.outer(v, v**2), W[1], 1e-9)[0][0], W[0]),
    "lstsq": (lambda a: np.sum(np.linalg.lstsq(a, W[0])[0] ** 2), np.eye(3, 2)),
}
WARNS = {
    "one of two values": (lambda a: eigvalsh(a)[0], turned(1, 1, 3)),
    "one of two vectors": (lambda a: eigh(a)[1][0, 0] ** 2, np.diag([1.0, 1, 3])),
    "one of two singular values": (lambda a: norm(a, 2), TURN),
    "one of two singular vectors": (lambda a: svd(a)[2][0, 0], np.eye(3)),
    "a singular value of 0": (lambda a: norm(a, "nuc"), np.diag([1.0, 2, 0])),
    "a column beyond the rank": (lambda a: svd(a, False)[0][2, 1], np.diag([1.0, 0, 0])[:, :2]),
    "two further columns": (lambda a: svd(a)[0][0, 2], W[:, :1]),
    "QR at low rank": (lambda a: np.linalg.qr(a)[0][0, 1], np.diag([1.0, 0, 0])[:, :2]),
    # These have a slope, but it cannot be had from those of the vectors.
    "a matrix function": (lambda a: matrix_function(a, np.sqrt), np.eye(3)),
    "one that is 0 at the tie": (lambda a: matrix_function(a, np.sin), np.zeros((3, 3))),
}


@both_ways
@pytest.mark.parametrize(("f", "a"), HAS_SLOPE.values(), ids=HAS_SLOPE)
def test_a_slope_at_repeated_values(wrap, f, a):
    assert_allclose(wrap(mg.grad(f))(a), slopes(f, a), atol=1e-9)


@both_ways
@pytest.mark.parametrize(("f", "a"), WARNS.values(), ids=WARNS)
def test_a_warning_at_repeated_values(wrap, f, a):
    with pytest.warns(mg.NonFiniteWarning):
        assert not np.isfinite(wrap(mg.grad(f))(a)).all()


def test_no_wrong_curvature_at_repeated_values():
    with pytest.warns(mg.NonFiniteWarning):
        mg.hvp(lambda a: np.sum((eigvalsh(a) - 1) ** 2))(np.eye(3), 1 - np.eye(3))


@pytest.mark.parametrize("shape", [(7, 2), (4, 3), (2, 7), (30, 28)])
@pytest.mark.parametrize("rank", [1, 2])
def test_full_factors_are_numpys_at_any_rank(shape, rank):
    a = RANDOM.normal(size=(shape[0], rank)) @ RANDOM.normal(size=(rank, shape[1]))
    for got, want in zip(mg.linalg.svd(a), svd(a), strict=True):
        assert_allclose(got.value, want, atol=1e-12)
    assert mg.linalg.lstsq(a, a[:, 0])[2].value == rank


def test_lstsq_fits_a_polynomial_of_high_degree():
    t = np.linspace(0, 1, 40)
    powers = np.vander(t, 20)
    assert_allclose(powers @ mg.linalg.lstsq(powers, np.sin(t))[0].value, np.sin(t), atol=1e-12)


def test_lstsq_keeps_the_intercept_of_float32_data():
    income = np.random.default_rng(0).normal(5e4, 1e4, 5000)
    a = np.column_stack([np.ones(5000), income]).astype(np.float32)
    b = a @ np.float32([3, 1e-4])
    x, _, rank, _ = mg.linalg.lstsq(a, b)
    assert (x.dtype, rank.value) == (np.float32, 2)
    assert_allclose(x.value, [3, 1e-4], rtol=1e-5)


def test_cumprod_is_exact_at_zeros():
    def by_hand(x):
        return np.stack([np.prod(x[: i + 1]) for i in range(len(x))])

    x = np.array([2.0, 0, 3, 0, 5])
    assert_allclose(mg.jacobian(np.cumprod)(x), slopes(np.cumprod, x), atol=1e-10)
    assert_allclose(mg.hessian(np.cumprod)(x), mg.hessian(by_hand)(x))
