"""A keyword does what it does in NumPy or SciPy, or is refused. None is ignored."""

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import minigraph as mg
from minigraph.scipy import linalg, stats

A = np.array([[2.0, 1.0], [1.0, 3.0]])


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.pad(a, 1, "linear_ramp", constant_values=5),
        lambda a: np.pad(a, 1, end_values=5),
        lambda a: np.pad(a, 1, "edge", constant_values=0),
        lambda a: np.sort(a, order="age"),
        lambda a: np.argsort(a, kind="bogus"),
        lambda a: np.sort(a, kind="stable", stable=True),
        lambda a: np.zeros_like(a, device="cuda"),
        lambda a: np.zeros_like(a, order="Z"),
        lambda a: np.linspace(a, 1, device="cuda"),
        lambda a: np.astype(a, float, device="cuda"),
        lambda a: np.reshape(a.T, 4, copy=False),
        lambda a: np.clip(a, 0, 1, min=2),
        lambda a: np.linalg.pinv(a, rcond=0.1, rtol=0.2),
        lambda a: np.block([[a], a]),
        lambda a: np.block([a, []]),
        lambda a: np.copy(a, order="Z"),
        lambda a: np.asarray(a, np.float32, copy=False, like=a),
    ],
)
def test_what_numpy_refuses(call):
    for a in (A, mg.variable(A)):
        with pytest.raises(ValueError):
            call(a)


@pytest.mark.parametrize(
    "call",
    [
        lambda bad, **how: linalg.solve_triangular(A, bad[0], **how),
        lambda bad, **how: linalg.cho_solve((bad, True), A, **how),
        lambda bad, **how: linalg.cholesky(bad, **how),
        lambda bad, **how: linalg.cho_factor(bad, **how),
    ],
)
def test_check_finite(call):
    with pytest.raises(ValueError, match="infs or NaNs"):
        call(A + np.diag([np.inf, 0]), check_finite=True)


def test_rtol_of_none_is_not_the_default_of_pinv():
    a = np.diag([1.0] * 49 + [5e-15])
    for how in ({}, {"rtol": None}):
        assert_allclose(np.linalg.pinv(mg.constant(a), **how).value, np.linalg.pinv(a, **how))


@pytest.mark.parametrize(
    "call", [lambda a: np.ones_like(a, order="F"), lambda a: np.einsum("ij,jk", a, a, order="F")]
)
def test_a_memory_order(call):
    assert call(mg.constant(A)).value.flags.f_contiguous


@pytest.mark.parametrize(
    "make",
    [
        lambda w: np.array([[w[0], 0], [1, w[1]]], like=w),
        lambda w: np.array([w[0], 2], np.float32, ndmin=3, like=w),
        lambda w: np.asarray(w, like=w),
        lambda w: np.asanyarray([w, w], like=w),
        lambda w: np.ascontiguousarray([1.0, 2.0], like=w),
        lambda w: np.full((2, 3), w[1], like=w),
        lambda w: np.full(2, 7, like=w),
        lambda w: np.zeros((2, 3), int, like=w),
        lambda w: np.eye(2, like=w) * w,
        lambda w: np.arange(1, 7, 2, like=w),
    ],
)
def test_like_a_node(make):
    w = np.array([0.5, 2.0])
    assert_array_equal(make(mg.variable(w)).value, make(w), strict=True)
    slopes = np.stack([make(w + step) - make(w) for step in np.eye(2)], -1)  # each is linear
    assert_allclose(mg.jacobian(lambda w: 1.0 * make(w))(w), slopes)


def test_a_normal_density_far_away_and_frozen_with_a_seed():
    cov = np.eye(3) + 0.5
    assert stats.multivariate_normal.logpdf([np.inf, 0, 0], None, cov) == -np.inf
    assert np.isnan(stats.multivariate_normal.logpdf([np.inf, np.nan, 0], None, cov))
    frozen = stats.multivariate_normal([0.0], 1.0, seed=0)
    assert_allclose(frozen.logpdf([1.0]), scipy.stats.norm.logpdf(1.0))
