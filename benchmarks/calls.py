"""Each transform, eager, compiled and native, beside PyTorch and jax.jit. It prints Markdown.

python benchmarks/calls.py [WORD...]      only the rows whose name holds one of the words
"""

from speed import header, row, seconds  # noqa: I001  (first: it holds every library to one core)

import statistics
import sys
import timeit
import warnings
from types import SimpleNamespace

import jax
import numpy as np
import torch

import minigraph as mg

jax.config.update("jax_enable_x64", True)
random = np.random.default_rng(2)


def unrolled(step, state, inputs):
    """A Python loop, since PyTorch has no scan. It gives only the last state."""
    for item in inputs:
        state, _ = step(state, item)
    return state, None


def torch_grad(f):
    """PyTorch's autograd, which starts faster than torch.func."""

    def slope(x, *rest):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(f(x, *rest), x)[0]

    return slope


# The peers leave the direction of a Jacobian to their user, and get the better one.
MINIGRAPH = SimpleNamespace(
    np=np, grad=mg.grad, tall=mg.jacobian, wide=mg.jacobian, hessian=mg.hessian, hvp=mg.hvp,
    jvp=mg.jvp, scan=mg.scan, sigmoid=mg.sigmoid, softmax=mg.softmax, logsumexp=mg.logsumexp,
    each=lambda f: mg.vmap(mg.grad(f), (None, 0, 0)),
)  # fmt: skip
JAX = SimpleNamespace(
    np=jax.numpy, grad=jax.grad, tall=jax.jacfwd, wide=jax.jacrev, hessian=jax.hessian, jvp=jax.jvp,
    hvp=lambda f: lambda x, v: jax.jvp(jax.grad(f), (x,), (v,))[1],
    scan=jax.lax.scan, sigmoid=jax.nn.sigmoid, softmax=jax.nn.softmax, logsumexp=jax.nn.logsumexp,
    each=lambda f: jax.vmap(jax.grad(f), (None, 0, 0)),
)  # fmt: skip
TORCH = SimpleNamespace(
    np=torch, grad=torch_grad, tall=torch.func.jacfwd, wide=torch.func.jacrev, jvp=torch.func.jvp,
    hvp=lambda f: lambda x, v: torch.autograd.functional.vhp(f, x, v)[1],
    scan=unrolled, sigmoid=torch.sigmoid, softmax=torch.softmax, logsumexp=torch.logsumexp,
    hessian=torch.func.hessian, each=lambda f: torch.func.vmap(torch.func.grad(f), (None, 0, 0)),
)  # fmt: skip


def springs(lib):
    """The energy of a chain of stiffening springs, each bead in a double well."""

    def energy(x):
        stretch = x[1:] - x[:-1]
        return lib.np.sum(stretch**2 / 2 + stretch**4 / 4) + lib.np.sum((x**2 - 1) ** 2)

    return energy


def poisson(lib):
    """Poisson regression's loss."""
    return lambda w, X, counts: lib.np.mean(lib.np.exp(X @ w) - counts * (X @ w))


def peak(lib):
    """A Gaussian peak on a sloping baseline, as a curve to fit."""
    return lambda p, t: p[0] * lib.np.exp(-(((t - p[1]) / p[2]) ** 2)) + p[3] * t


def gated_block(lib):
    """A residual block with a sigmoid gate."""
    return lambda W, X: lib.np.mean((X + (lib.sigmoid(X @ W[0]) * (X @ W[1])) @ W[2]) ** 2)


def ratings(lib):
    """Matrix factorisation: each rating looks up two rows of one table."""
    return lambda E, i, j, r: lib.np.mean((lib.np.sum(E[i] * E[j], 1) - r) ** 2)


def self_attention(lib):
    """Each sequence attends to itself."""
    return lambda X: lib.np.mean((lib.softmax(X @ X.mT / 6, -1) @ X) ** 2)


def soft_k_means(lib):
    """The log-likelihood of round clusters."""
    return lambda C, X: lib.np.mean(lib.logsumexp(-lib.np.sum((X[:, None] - C) ** 2, 2), 1))


def leaky_units(lib):
    """A recurrent net's last state."""
    step = lambda W: lambda h, u: (0.5 * h + lib.np.tanh(h @ W + u), None)  # noqa: E731
    return lambda W, inputs: lib.np.sum(lib.scan(step(W), inputs[0], inputs)[0])


def normal(*shape, dtype="float64"):
    """Seeded numbers."""
    return random.standard_normal(shape, dtype)


def counts(rows, columns):
    """Weights, data and targets for a Poisson regression."""
    return normal(columns) / columns, normal(rows, columns), 1.0 * random.poisson(1, rows)


def of(transform, function):
    """A transform of a function, in whichever library."""
    return lambda lib: getattr(lib, transform)(function(lib))


def along(lib):
    """The slope of the springs' energy in one direction."""
    return lambda x, v: lib.jvp(springs(lib), (x,), (v,))[1]


LONG, SINGLE = 500_000, {"dtype": "float32"}
ROWS = {
    "grad, 12 springs": (of("grad", springs), lambda: [normal(12)]),
    "grad, 500,000 springs": (of("grad", springs), lambda: [normal(LONG)]),
    "jvp, 500,000 springs": (along, lambda: normal(2, LONG)),
    "hvp, 500,000 springs": (of("hvp", springs), lambda: normal(2, LONG)),
    "hessian, 12 springs": (of("hessian", springs), lambda: [normal(12)]),
    "hessian, 250 springs": (of("hessian", springs), lambda: [normal(250)]),
    "grad, Poisson 200×8": (of("grad", poisson), lambda: counts(200, 8)),
    "grad, Poisson 200,000×30": (of("grad", poisson), lambda: counts(200_000, 30)),
    "hessian, Poisson 3,000×60": (of("hessian", poisson), lambda: counts(3000, 60)),
    "vmap of grad, Poisson 2,000×15": (of("each", poisson), lambda: counts(2000, 15)),
    "jacobian, curve 5,000×4": (of("tall", peak), lambda: [1 + random.random(4), normal(5000)]),
    "jacobian, 8×3,000": (
        of("wide", lambda lib: lambda x, A: lib.softmax(A @ lib.np.tanh(x), 0)),
        lambda: [normal(3000), normal(8, 3000) / 50],
    ),
    "grad, gated block 1,024×96": (
        of("grad", gated_block),
        lambda: [normal(3, 96, 96, **SINGLE) / 10, normal(1024, 96, **SINGLE)],
    ),
    "grad, 10,000 ratings": (
        of("grad", ratings),
        lambda: [normal(20_000, 32), *random.integers(20_000, size=(2, 10_000)), normal(10_000)],
    ),
    "grad, attention 48×96×36": (
        of("grad", self_attention), lambda: [normal(48, 96, 36, **SINGLE)],
    ),
    "grad, k-means 5,000×8×3": (of("grad", soft_k_means), lambda: [normal(8, 3), normal(5000, 3)]),
    "grad, loop of 500 steps": (
        of("grad", leaky_units), lambda: [normal(24, 24) / 12, normal(500, 24)],
    ),
}  # fmt: skip


def measured(make, arguments):
    """Compiled code's time in µs, the four ratios, and the seconds of each first call."""
    args = list(arguments())
    for_jax, for_torch = jax.device_put(args), [torch.as_tensor(array) for array in args]
    jitted, torched, eager = jax.jit(make(JAX)), make(TORCH), make(MINIGRAPH)
    compiled, native = (mg.compile(make(MINIGRAPH), native=flag) for flag in (False, True))
    steps = [
        lambda: jitted(*for_jax).block_until_ready(),
        lambda: torched(*for_torch).detach(),
        lambda: eager(*args),
        lambda: compiled(*args),
        lambda: native(*args),
    ]
    firsts, truth = [timeit.timeit(step, number=1) for step in steps[3:]], np.asarray(steps[0]())
    for step in steps[1:]:
        np.testing.assert_allclose(step(), truth, atol=1e-4 * np.abs(truth).max())
    jit, peer, slow, fast, fastest = map(float, seconds(steps, rounds=5))
    return 1e6 * fast, (slow / peer, fast / peer, fast / jit, fastest / jit), firsts


def main(words):
    """Print the table."""
    titles = "eager / PyTorch", "compiled / PyTorch", "compiled / jax.jit", "native / jax.jit"
    header("call", "compiled, µs", *titles, "first compiled call, s", "first native call, s")
    rows = []
    for name, entry in ROWS.items():
        if not words or any(word in name for word in words):
            time, ratios, firsts = measured(*entry)
            row(name, f"{time:,.0f}", *ratios, *firsts)
            rows.append(ratios)
    row("geometric mean", "", *map(statistics.geometric_mean, zip(*rows, strict=True)))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="torch")
    main(sys.argv[1:])
