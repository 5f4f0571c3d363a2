"""A scan as compiled code."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from recurrences import written_out

import minigraph as mg


def test_the_source_is_a_loop_of_only_what_needs_the_carry():
    def loss(W, xs):
        def step(h, x):
            h = np.tanh(W @ h + np.sin(x))
            return h, np.log1p(h * h)

        return mg.scan(step, np.zeros(2), xs)[1].sum()

    slope, sources = mg.compile(mg.grad(loss)), []
    for length in (200, 600):
        slope(np.eye(2), np.ones((length, 2)))
        sources.append(slope.source)
    assert sources[0].count("\n") >= sources[1].count("\n") and sources[0].count(" in zip(") == 2
    inside = "".join(line for line in sources[0].splitlines() if line.startswith(" " * 12))
    assert "np.tanh" in inside and "np.sin" not in inside and "log1p" not in inside


STEPS = {
    "division": lambda c, x: 1 / (c - x),
    "overflow": lambda c, x: c * 1e200 + x,
    "exp": lambda c, x: np.exp(c * 400 + x),
    "log": lambda c, x: np.log(c - x),
    "root": lambda c, x: (c - 2 * x) ** 0.5,
    "hidden root": lambda c, x: mg.where(np.isnan((c - 2 * x) ** 0.5), 3.0, x),
    "power": lambda c, x: (c * 1e100) ** 3,
    "remainder": lambda c, x: c % (x - 1) + c // (x + 2),
    "extremes": lambda c, x: np.maximum(c, x) - np.minimum(x, c * np.inf),
    "truth": lambda c, x: ((c > 0) + (c > x)) * 2.0 + ~(c < x),
    "choice": lambda c, x: mg.where((c > 0) & (x < 2), -c, np.sign(c) + abs(x)),
    "harmless": lambda c, x: np.hypot(np.sin(c), x) / np.square(np.cosh(c)) + np.arctan(c),
}


@pytest.mark.parametrize("name", STEPS)
def test_single_numbers_give_numpys_results_and_warn_where_it_does(name):
    def states(scan, first, xs):
        return scan(lambda c, x: (STEPS[name](c, x), c), first, xs)[1]

    compiled = mg.compile(lambda first, xs: states(mg.scan, first, xs))
    for first, xs in ((1.0, [1.0, 0.0, -2.0, 2.0]), (0.0, [0.5, np.nan, 1.0, 3.0])):
        arguments = np.float64(first), np.array(xs)
        with np.errstate(all="ignore"):
            want = mg.stack(states(written_out, *arguments)).value
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            got = compiled(*arguments)
        assert_allclose(got, want, rtol=1e-14)
        assert all(warning.category is mg.NonFiniteWarning for warning in caught)
        assert caught or np.isfinite(want).all() or not np.isfinite(xs).all()
    assert ("on_floats" in compiled.source) == (name not in ("hidden root", "truth"))


def test_results_share_no_memory():
    xs = np.ones((3, 2))
    last, (ys, twins) = mg.compile(lambda xs: mg.scan(lambda c, x: (x, (c, c)), xs[0], xs))(xs)
    last += 1
    ys += 2
    assert_array_equal(xs, 1)
    assert_array_equal(twins, 1)


def test_a_variable_that_the_body_closes_over():
    w = mg.variable(2.0)
    power = mg.compile(lambda x: mg.scan(lambda c, _: (c * w, None), x, length=3)[0])
    power(1.0)
    w.value = 3.0
    result = power(2.0)
    result.backward()
    assert (result.value, w.grad) == (54, 54)
