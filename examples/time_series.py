"""A loop as one op: simulate a GARCH(1, 1) series with mg.scan, and fit it with mg.scan.

Each day's variance is ω + α × (yesterday's return)² + β × (yesterday's variance).
"""

import numpy as np
from scipy.optimize import minimize

import minigraph as mg

names, truth = ["omega", "alpha", "beta"], np.array([0.1, 0.15, 0.75])


def next_variance(p, variance, change):
    """Tomorrow's variance, from today's and today's return."""
    return p[0] + p[1] * change**2 + p[2] * variance


def simulate_day(variance, noise):
    """One step of a scan: from the carry and an x, the new carry and a y."""
    change = np.sqrt(variance) * noise
    return next_variance(truth, variance, change), change


# The step is traced once, so its random numbers are drawn outside, one for each day.
_, returns = mg.scan(simulate_day, 1.0, np.random.default_rng(0).normal(size=5000))


def minus_log_likelihood(p):
    """The step closes over p, whose gradient comes back through all the days."""

    def day(variance, change):
        surprise = (np.log(2 * np.pi * variance) + change**2 / variance) / 2
        return next_variance(p, variance, change), surprise

    _, surprises = mg.scan(day, returns.var(), returns)
    return surprises.sum()


value_and_gradient = mg.compile(mg.value_and_grad(minus_log_likelihood))
bounds = [(1e-6, None), (0, 1), (0, 1)]
fit = minimize(value_and_gradient, [0.5, 0.1, 0.4], jac=True, bounds=bounds, tol=1e-12)
errors = np.sqrt(np.diag(np.linalg.inv(mg.hessian(minus_log_likelihood)(fit.x))))

print(f"{'':<8}{'true':>8}{'estimate':>10}{'std. error':>12}")
for name, true, estimate, error in zip(names, truth, fit.x, errors, strict=True):
    print(f"{name:<8}{true:8.3f}{estimate:10.3f}{error:12.3f}")

loops = value_and_gradient.source.count("def loop")
print(f"\nThe compiled code for {len(returns)} days has {loops} loops: forward, and backward.")
