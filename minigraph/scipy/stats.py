"""The counterparts of `scipy.stats`: densities, masses and their logs.

As in SciPy, a log is -inf outside the support, and NaN for a parameter that is not allowed.
"""

import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import ops
from ..core import Node, as_nodes
from ..ops import exp, log, log1p, square, where
from ..ops.decompositions import mirrored
from ..ops.elementwise import floats
from ..ops.guards import SLACK, requirement
from .linalg import solve_triangular
from .plain import Function, like_scipy
from .special import betaln, gammaln, log_ndtr, ndtr, xlog1py, xlogy

# fmt: off
__all__ = [
    "bernoulli", "beta", "binom", "dirichlet", "gamma", "multivariate_normal", "norm", "poisson",
    "t",
]
# fmt: on

LOG_TWO_PI = math.log(2 * math.pi)


class Distribution:
    """A family's functions, as attributes. Calling it fixes the parameters: `norm(0, 2).pdf(x)`."""

    def __init__(self, name: str, **functions: Function) -> None:
        for key in ("pdf", "pmf"):
            if log_function := functions.get(f"log{key}"):
                functions.setdefault(key, _exponential(log_function))
        for key, function in functions.items():
            function.__name__ = function.__qualname__ = f"{name}.{key}"
            setattr(self, key, like_scipy(function))

    def __call__(self, *args: Any, **keywords: Any) -> SimpleNamespace:
        """The same functions, of x alone."""

        def frozen(function: Function) -> Function:
            return lambda x: function(x, *args, **keywords)

        return SimpleNamespace(**{key: frozen(function) for key, function in vars(self).items()})

    def __getattr__(self, name: str) -> Function:
        raise AttributeError(
            f"this distribution has {', '.join(vars(self))} in minigraph, and no {name}: "
            "scipy.stats has the rest, for plain numbers"
        )


def _exponential(function: Function) -> Function:
    return functools.wraps(function)(lambda *args, **keywords: exp(function(*args, **keywords)))


def _floats(*operands: Any) -> list[Node]:
    return [floats(node) for node in as_nodes(*operands)]


def _standard(x: Node, loc: Node, scale: Node) -> Node:
    return (x - loc) / where(scale > 0, scale, np.nan)


def _restricted(value: Node, outside: Node, allowed: Node, nothing: float = -np.inf) -> Node:
    return where(allowed, where(outside, nothing, value), np.nan)


# Densities


def _of_standard(function: Callable[[Node], Node]) -> Function:
    return lambda x, loc=0, scale=1: function(_standard(*_floats(x, loc, scale)))


def _norm(x: Any, loc: Any = 0, scale: Any = 1) -> Node:
    x, loc, scale = _floats(x, loc, scale)
    return -0.5 * square(_standard(x, loc, scale)) - (log(scale) + LOG_TWO_PI / 2)


def _t(x: Any, df: Any, loc: Any = 0, scale: Any = 1) -> Node:
    x, df, loc, scale = _floats(x, df, loc, scale)
    squares = square(_standard(x, loc, scale))
    value = -(df + 1) / 2 * log1p(squares / df) - (betaln(df / 2, 0.5) + log(df) / 2)
    return where(df == np.inf, -(squares + LOG_TWO_PI) / 2, value) - log(scale)


def _gamma(x: Any, a: Any, loc: Any = 0, scale: Any = 1) -> Node:
    x, a, loc, scale = _floats(x, a, loc, scale)
    z = _standard(x, loc, scale)
    return _restricted(xlogy(a - 1, z) - z - (gammaln(a) + log(scale)), z < 0, a > 0)


def _beta(x: Any, a: Any, b: Any, loc: Any = 0, scale: Any = 1) -> Node:
    x, a, b, loc, scale = _floats(x, a, b, loc, scale)
    z = _standard(x, loc, scale)
    value = xlogy(a - 1, z) + xlog1py(b - 1, -z) - (betaln(a, b) + log(scale))
    return _restricted(value, (z < 0) | (z > 1), (a > 0) & (b > 0))


norm = Distribution(
    "norm",
    logpdf=_norm,
    cdf=_of_standard(lambda z: ndtr(z)),
    logcdf=_of_standard(lambda z: log_ndtr(z)),
    sf=_of_standard(lambda z: ndtr(-z)),
    logsf=_of_standard(lambda z: log_ndtr(-z)),
)
t = Distribution("t", logpdf=_t)
gamma = Distribution("gamma", logpdf=_gamma)
beta = Distribution("beta", logpdf=_beta)

# Masses


def _not_a_count(k: Node, most: Any) -> Node:
    return ops.logical_or((k < 0) | (k > most), ops.floor(k) < k)


def _is_probability(p: Node) -> Node:
    return (p >= 0) & (p <= 1)


def _poisson(k: Any, mu: Any, loc: Any = 0) -> Node:
    k, mu, loc = _floats(k, mu, loc)
    k = k - loc
    return _restricted(xlogy(k, mu) - gammaln(k + 1) - mu, _not_a_count(k, np.inf), mu >= 0)


def _binom(k: Any, n: Any, p: Any, loc: Any = 0) -> Node:
    k, n, p, loc = _floats(k, n, p, loc)
    k = k - loc
    ways = where((k == 0) | (k == n), 0, -log1p(n) - betaln(n - k + 1, k + 1))
    value = ways + xlogy(k, p) + xlog1py(n - k, -p)
    return _restricted(value, _not_a_count(k, n), _is_probability(p) & ~_not_a_count(n, np.inf))


def _bernoulli(k: Any, p: Any, loc: Any = 0) -> Node:
    k, p, loc = _floats(k, p, loc)
    k = k - loc
    return _restricted(xlogy(k, p) + xlog1py(1 - k, -p), _not_a_count(k, 1), _is_probability(p))


def _bernoulli_mass(k: Any, p: Any, loc: Any = 0) -> Node:
    """Not through the log, which has no slope where p is 0 or 1."""
    k, p, loc = _floats(k, p, loc)
    k = k - loc
    return _restricted(k * p + (1 - k) * (1 - p), _not_a_count(k, 1), _is_probability(p), 0)


poisson = Distribution("poisson", logpmf=_poisson)
binom = Distribution("binom", logpmf=_binom)
bernoulli = Distribution("bernoulli", logpmf=_bernoulli, pmf=_bernoulli_mass)

# Densities of vectors. For these SciPy raises where the others give NaN.

_check_semidefinite = requirement(
    "check_semidefinite", ValueError, "cov must be symmetric positive semidefinite"
)
_check_simplex = requirement(
    "check_simplex",
    ValueError,
    "dirichlet needs alpha > 0, and x from 0 to 1 with a sum of 1 along its first axis",
)


def _multivariate_normal(
    x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False
) -> Node:
    x, centre, cov = _floats(x, 0 if mean is None else mean, 1 if cov is None else cov)
    d = centre.size if mean is not None else len(cov) if cov.ndim == 2 else 1
    zeros = ops.zeros_like(x, shape=d)
    if cov.ndim < 2 and cov.size == (d if cov.ndim else 1):
        cov = where(np.eye(d, dtype=bool), cov + zeros, 0)
    x = x.reshape(-1, 1) if d == 1 and x.ndim < 2 else x
    if cov.shape != (d, d) or (centre.ndim > 1 and d > 1) or x.shape[-1:] not in ((), (1,), (d,)):
        raise ValueError(
            f"x, mean and cov need shapes (..., d), (d,) and (d, d), "
            f"and have {x.shape}, {centre.shape} and {cov.shape}"
        )
    offsets = x - (centre.ravel() if centre.ndim else centre + zeros)
    density = _singular_normal if allow_singular else _regular_normal
    return ops.squeeze(density(offsets.reshape(-1, d), cov).reshape(offsets.shape[:-1]))


def _regular_normal(rows: Node, cov: Node) -> Node:
    factor = ops.linalg.cholesky(cov)
    distances = ops.sum(square(solve_triangular(factor, rows.T, lower=True)), 0)
    return -0.5 * distances - (ops.sum(log(ops.diagonal(factor))) + len(cov) * LOG_TWO_PI / 2)


def _singular_normal(rows: Node, cov: Node) -> Node:
    """The density within the space that cov spans. The thresholds are SciPy's."""
    cov = mirrored(cov)
    values = ops.linalg.eigvalsh(cov)
    cutoff = (1e6 if cov.dtype == np.float64 else 1e3) * float(np.finfo(cov.dtype).eps)
    least = cutoff * abs(values).max()
    kept = _check_semidefinite(values, values >= -least) > least
    solved = rows @ ops.linalg.pinv(cov, cutoff)
    outside = ~kept.all() & (ops.linalg.norm(rows - solved @ cov, axis=-1) >= 1e3 * least)
    log_volume = ops.sum(log(where(kept, 2 * math.pi * values, 1)))
    return where(outside, -np.inf, -0.5 * (ops.sum(solved * rows, -1) + log_volume))


def _dirichlet(x: Any, alpha: Any) -> Node:
    x, alpha = _floats(x, alpha)
    if alpha.ndim != 1 or not x.ndim or len(alpha) - len(x) not in (0, 1):
        raise ValueError(
            "alpha must be a vector, and x needs as many entries along its first axis or one "
            f"fewer: they have shapes {alpha.shape} and {x.shape}"
        )
    if len(x) < len(alpha):
        x = ops.concatenate([x, 1 - x.sum(0, keepdims=True)])
    powers = alpha.reshape(alpha.shape + (1,) * (x.ndim - 1)) - 1
    value = xlogy(powers, x).sum(0) + (gammaln(alpha.sum()) - gammaln(alpha).sum())
    allowed = ((x > 0) | ((x == 0) & (powers >= 0))) & (powers > -1)
    return ops.squeeze(_check_simplex(value, allowed.all(0) & (abs(x.sum(0) - 1) <= SLACK)))


multivariate_normal = Distribution("multivariate_normal", logpdf=_multivariate_normal)
dirichlet = Distribution("dirichlet", logpdf=_dirichlet)
