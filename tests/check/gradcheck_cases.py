"""Hard gradients for the checker, each derived by hand, at any seed.

Run this file to count the checker's mistakes over many seeds: `python gradcheck_cases.py 20`.
"""

import sys
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

import minigraph as mg


class Problem(NamedTuple):
    f: Any
    grad: Any
    x: Any


def expit(z):
    return np.exp(-np.logaddexp(0, -z))


def elementwise(f, slope, x):
    return Problem(lambda v: f(v).sum(), slope, np.asarray(x, float))


def ridge(r, samples=40, features=7, columns=1.0, penalty=0.01):
    a, y = r.normal(size=(samples, features)) * columns, r.normal(size=samples)
    return Problem(
        lambda w: 0.5 * np.mean((a @ w - y) ** 2) + 0.5 * penalty * (w @ w),
        lambda w: (a @ w - y) @ a / samples + penalty * w,
        r.normal(size=features) / columns,
    )


def poisson(r):
    a, counts = r.normal(size=(25, 5)), r.poisson(3, 25)
    return Problem(
        lambda w: np.sum(np.exp(a @ w) - counts * (a @ w)),
        lambda w: (np.exp(a @ w) - counts) @ a,
        r.normal(size=5) / 2,
    )


def rosenbrock(r):
    def grad(x):
        valley = x[1:] - x[:-1] ** 2
        return np.r_[-400 * x[:-1] * valley - 2 * (1 - x[:-1]), 0] + np.r_[0, 200 * valley]

    return Problem(
        lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2),
        grad,
        r.normal(size=6),
    )


def log_determinant(r):
    return Problem(
        lambda m: np.linalg.slogdet(m)[1], lambda m: np.linalg.inv(m).T, r.normal(size=(4, 4))
    )


def centred_columns(r):
    """f is 0 at x = 0, so its rounding grows with the step. All slopes but one cancel to 0."""
    a = r.normal(size=(11, 6))
    a[:, 1:] -= a[:, 1:].mean(axis=0)
    return Problem(lambda w: np.sum(a @ w), lambda w: a[::-1].sum(axis=0), np.zeros(6))


def hinge(r, gap):
    """One sample's margin is `gap` from the corner."""
    a, w = r.normal(size=(12, 5)), r.normal(size=5)
    a[0] *= (1 + gap) / (a[0] @ w)
    return Problem(lambda w: np.maximum(0, 1 - a @ w).sum(), lambda w: -1.0 * (a @ w < 1) @ a, w)


def wide_layer(r, activation="tanh", start=0.1):
    """1,200 weights, some of which belong to inputs that are always 0."""
    a, v = r.normal(size=(10, 60)) * (r.random(60) < 0.8), r.normal(size=(10, 20))
    f, slope = {
        "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
        "relu": (lambda z: np.maximum(z, 0), lambda z: z > 0),
    }[activation]
    return Problem(
        lambda w: np.sum(v * f(a @ w)),
        lambda w: a.T @ (v * slope(a @ w)),
        start * r.normal(size=(60, 20)),
    )


def times(p, c):
    return Problem(lambda x: c * p.f(x), lambda x: c * p.grad(x), p.x)


def plus(p, c):
    return p._replace(f=lambda x: p.f(x) + c)


def stretched(p, c):
    """The same function of an argument in other units."""
    return Problem(lambda x: p.f(x / c), lambda x: p.grad(x / c) / c, p.x * c)


def shifted(p, c):
    return Problem(lambda x: p.f(x - c), lambda x: p.grad(x - c), p.x + c)


def single(p):
    return Problem(p.f, lambda x: p.grad(x).astype(x.dtype), p.x.astype(np.float32))


def single_inside(p):
    """f rounds its argument and its result to float32, and hides that in a Python float."""
    return single(p)._replace(f=lambda x: float(np.float32(p.f(x.astype(np.float32)))))


def smooth(r):
    """Differentiable problems whose gradient is not zero."""
    size = 10.0 ** r.uniform(-8, 8, 6)
    near = r.choice([-1, 1], 4) * 10.0 ** r.uniform(-10, -3, 4)
    problems = {
        "ridge": ridge(r),
        "poisson": poisson(r),
        "rosenbrock": rosenbrock(r),
        "log-determinant": log_determinant(r),
        "wide-tanh": wide_layer(r),
        "wide-relu": wide_layer(r, "relu"),
    }
    for name, p in list(problems.items()):
        problems |= {
            f"{name}-scaled": times(p, 10.0 ** r.uniform(-30, 30)),
            f"{name}-offset": plus(p, 10.0 ** r.uniform(3, 6)),
            f"{name}-units": stretched(p, 10.0 ** r.uniform(-12, 12)),
            f"{name}-far": shifted(p, 10.0 ** r.uniform(2, 5)),
            f"{name}-float32": single(p),
        }
    return problems | {
        "ridge-float32-inside": single_inside(ridge(r)),
        "ridge-raw-columns": ridge(r, columns=10.0 ** r.uniform(-2, 5, 7)),
        "wide-from-zero": wide_layer(r, start=0.0),
        "centred-columns": centred_columns(r),
        "hinge-near-corner": hinge(r, near[0] * 10),
        "abs-near-corner": elementwise(np.abs, np.sign, [*near, 1]),
        "logs": elementwise(np.log, np.reciprocal, size),
        "many-logs": elementwise(np.log, np.reciprocal, 10.0 ** r.uniform(-8, 8, 600)),
        "entropy": elementwise(lambda p: -p * np.log(p), lambda p: -np.log(p) - 1, size**0.5 / 1e4),
        "arcsin": elementwise(np.arcsin, lambda x: (1 - x * x) ** -0.5, 1 - 10 * abs(near)),
        "ripple": elementwise(
            lambda x: np.cos(3e4 * x), lambda x: -3e4 * np.sin(3e4 * x), size**0.05
        ),
        "cancelling": elementwise(lambda x: np.exp(x) - 1, np.exp, near / 1e4),
        "tails": elementwise(np.tanh, lambda x: 1 - np.tanh(x) ** 2, [*r.uniform(5, 25, 3), 0.4]),
        "tails-float32": single(
            elementwise(
                expit, lambda x: (s := 1 / (1 + np.exp(-x))) * (1 - s), [*r.uniform(8, 20, 3), 1]
            )
        ),
        "bump": elementwise(
            lambda x: np.exp(-1e6 * x**2),
            lambda x: -2e6 * x * np.exp(-1e6 * x**2),
            r.normal(size=4) / 1e3,
        ),
        "sawtooth": elementwise(lambda x: x % 1, np.ones_like, 5 * r.normal(size=6)),
    }


def stationary(r):
    """Points where the gradient is zero, up to rounding."""
    p, a = ridge(r), r.normal(size=(9, 4))
    hessian = np.array([p.grad(row) - p.grad(0 * row) for row in np.eye(7)])
    solved = p._replace(x=np.linalg.solve(hessian, -p.grad(np.zeros(7))))
    y, centre = a @ (w := r.normal(size=4)), r.normal(size=500)
    balanced = np.r_[a, -a] + 1e-17
    return {
        "minimum": solved,
        "minimum-scaled": times(solved, 10.0 ** r.uniform(-12, 12)),
        "minimum-offset": plus(solved, 1e5),
        "minimum-float32": single(solved),
        "exact-fit": Problem(lambda w: np.sum((a @ w - y) ** 2), lambda w: 2 * (a @ w - y) @ a, w),
        "wide-bowl": elementwise(
            lambda x: np.cosh(x - centre), lambda x: np.sinh(x - centre), centre
        ),
        "origin": Problem(
            lambda w: np.logaddexp(0, balanced @ w).sum(),
            lambda w: expit(balanced @ w) @ balanced,
            np.zeros(4),
        ),
        "centred": Problem(
            lambda x: np.sum(0.7 * x - np.mean(0.7 * x)),
            lambda x: np.full(7, 0.7 - np.sum(np.full(7, 0.1))),
            np.zeros(7),
        ),
        "constant": elementwise(
            lambda x: np.sin(x) ** 2 + np.cos(x) ** 2, np.zeros_like, r.normal(size=5)
        ),
        "dead": elementwise(lambda x: np.maximum(x, 0), lambda x: 1.0 * (x > 0), -r.random(5)),
        "steps": elementwise(np.floor, np.zeros_like, 3 * r.normal(size=5)),
    }


def spoiled(p, r):
    """Wrong versions of a right gradient."""
    sizes = np.abs(p.grad(p.x))
    one = np.zeros(p.x.shape, p.x.dtype)
    one.flat[r.choice(np.flatnonzero(sizes >= 0.1 * sizes.max()))] = 1
    return {
        "one entry 2% off": p._replace(grad=lambda x: p.grad(x) * (1 + 0.02 * one)),
        "all 0.3% off": p._replace(grad=lambda x: p.grad(x) * 1.003),
        "zeros": p._replace(grad=np.zeros_like),
    }


def verdict(p):
    return mg.gradcheck(p.f, p.x, grad=p.grad).verdict


def cases(seed):
    """A name, a problem and the verdict that it deserves."""
    r = np.random.default_rng(seed)
    for name, p in smooth(r).items():
        yield name, p, "pass"
        for slip, wrong in spoiled(p, r).items():
            yield f"{name}, {slip}", wrong, "fail"
    for name, p in stationary(r).items():
        yield name, p, "pass"
        yield f"{name}, plus x", p._replace(f=lambda x, p=p: p.f(x) + _tilt(p, x)), "fail"


def _tilt(p, x):
    scale = abs(p.f(p.x + 0.5) - p.f(p.x)) + 1e-3 * abs(p.f(p.x))
    return 1e-3 * max(scale, 1e-9) * np.sum(x)


if __name__ == "__main__":
    names = {"fail": "false alarm", "pass": "miss", "inconclusive": "undecided"}
    counts = Counter()
    for seed in range(int(sys.argv[1])):
        for name, problem, deserved in cases(seed):
            given = verdict(problem)
            counts["right" if given == deserved else names[given]] += 1
            if given != deserved:
                print(f"{names[given]}: seed {seed}, {name}")
    print(dict(counts))
