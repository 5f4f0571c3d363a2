import functools

import numpy as np
from expressions import SMOOTH, graphs, loss
from hypothesis import given
from numpy.testing import assert_allclose
from references import slopes

import minigraph as mg

X = np.random.default_rng(0).uniform(-0.8, 0.8, (2, 3))


@given(graphs(SMOOTH))
def test_two_orders_match_finite_differences(graph):
    f = functools.partial(loss, SMOOTH, graph)
    assert_allclose(mg.grad(f)(X), slopes(f, X), rtol=1e-6, atol=1e-8)
    along_x = slopes(lambda t: mg.grad(f)(X + t * X), 0.0)
    assert_allclose(mg.hvp(f)(X, X), along_x, rtol=1e-5, atol=1e-7)
