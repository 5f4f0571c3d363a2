"""Choose the step: a solution.

h**2 = eps / h gives h = eps**(1/3), about 6e-6. Both errors are then near 4e-11, so a central
difference gives ten or eleven digits at best.

This guesses that f changes over distances like max(|x|, 1). That is wrong for log(x) at 1e-8,
and for sin(x) at 1e8, which is why mg.gradcheck tries a whole ladder of steps.
"""

import numpy as np


def step(x):
    """A good positive step for a central difference at x, which may be 0, negative or huge."""
    eps = np.finfo(float).eps
    return eps ** (1 / 3) * max(abs(x), 1.0)
