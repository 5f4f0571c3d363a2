"""Poisson and probit regression: the Hessian of a likelihood gives the standard errors."""

import numpy as np

import minigraph as mg
from minigraph.scipy import stats

rng = np.random.default_rng(0)
names, truth = ["intercept", "dose", "age"], np.array([0.3, 0.8, -0.5])
X = np.column_stack([np.ones(500), rng.normal(size=(500, 2))])
counts = rng.poisson(np.exp(X @ truth))
responded = X @ truth + rng.normal(size=500) > 0


def poisson_loss(z):
    """A count, whose mean is exp(z)."""
    return -np.sum(stats.poisson.logpmf(counts, np.exp(z)))


def probit_loss(z):
    """A yes or a no, where yes has the probability that a standard normal is below z."""
    return -np.sum(stats.norm.logcdf(np.where(responded, z, -z)))


def fit(title, loss):
    """Newton's method. At the optimum, the inverse Hessian estimates the covariance."""
    gradient, hessian = (d(lambda beta: loss(X @ beta)) for d in (mg.grad, mg.hessian))
    beta = np.zeros(len(names))
    while abs(slope := gradient(beta)).max() > 1e-9:
        beta = beta - np.linalg.solve(hessian(beta), slope)
    errors = np.sqrt(np.diag(np.linalg.inv(hessian(beta))))
    print(f"{title:<12}{'truth':>8}{'estimate':>10}{'std. error':>12}")
    for name, true, estimate, error in zip(names, truth, beta, errors, strict=True):
        print(f"{name:<12}{true:8.3f}{estimate:10.3f}{error:12.3f}")
    print()
    return beta, errors


poisson = fit("Poisson", poisson_loss)
probit = fit("probit", probit_loss)

# exp is to a count what the sigmoid is to a yes or no: the exponential family's own output, for
# which the gradient at z is prediction - target. The normal cdf is not, and its gradient differs.
z = X @ truth
poisson_gap = abs(mg.grad(poisson_loss)(z) - (np.exp(z) - counts)).max()
probit_gap = abs(mg.grad(probit_loss)(z) - (stats.norm.cdf(z) - responded)).max()
print("Largest gap between the gradient at z and prediction - target")
print(f"Poisson: {poisson_gap:.1e}\nprobit:  {probit_gap:.2f}")
