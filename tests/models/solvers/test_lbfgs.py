"""The compact form of L-BFGS is the textbook's."""

import numpy as np
from minigraph.models.solvers import lbfgs
from numpy.testing import assert_allclose


def test_the_inverse_hessian_is_that_of_the_bfgs_update():
    local = np.random.default_rng(3)
    root = local.normal(size=(6, 6))
    pairs = [(s, root @ root.T @ s) for s in local.normal(size=(8, 6))]
    inverse = lbfgs.InverseHessian(6, 3, 1.0)
    for count, (s, y) in enumerate(pairs, 1):
        inverse.learn(s, y)
        H = np.eye(6) * (s @ y) / (y @ y)
        for s, y in pairs[:count][-3:]:
            V = np.eye(6) - np.outer(y, s) / (s @ y)
            H = V.T @ H @ V + np.outer(s, s) / (s @ y)
        assert_allclose(inverse.times(root[0]), H @ root[0])
