"""What the tests compare the library with. Nothing here uses minigraph."""

import numpy as np


def slopes(f, x, step=1e-4):
    """The Jacobian of a NumPy function by five-point differences: f(x).shape + x.shape."""
    x = np.asarray(x, dtype=float)
    result = np.zeros(np.shape(f(x)) + x.shape)
    for entry in np.ndindex(x.shape):
        h = np.zeros_like(x)
        h[entry] = step
        near, far = f(x + h) - f(x - h), f(x + 2 * h) - f(x - 2 * h)
        result[(..., *entry)] = (8 * near - far) / (12 * step)
    return result


def with_argument(f, args, i):
    """f as a function of argument i alone."""
    return lambda x: np.asarray(f(*args[:i], x, *args[i + 1 :]), dtype=float)
