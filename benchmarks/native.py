"""Chains and recurrences, plain and native, beside jax.jit. It prints Markdown.

python benchmarks/native.py [WORD...]      only the rows whose name holds one of the words
"""

from speed import header, row, seconds, traced  # noqa: I001  (first: it holds all to one core)

import statistics
import sys
import timeit

import jax
import numpy as np
from calls import JAX, MINIGRAPH, normal

import minigraph as mg


def lennard_jones(lib):
    """The energy of atoms on a line, each with its neighbour."""

    def energy(x):
        closeness = 1 / (1 + (x[1:] - x[:-1]) ** 2)
        return lib.np.sum(closeness**6 - 2 * closeness**3)

    return lib.grad(energy)


def denoising(lib):
    """Total variation of an image, and its distance from a noisy one."""

    def cost(u, noisy):
        down, right = u[1:, :-1] - u[:-1, :-1], u[:-1, 1:] - u[:-1, :-1]
        return lib.np.sum(lib.np.sqrt(down**2 + right**2 + 1e-3)) + lib.np.sum((u - noisy) ** 2)

    return lib.grad(cost)


def student(lib):
    """A robust line, with Student's t for its errors."""
    return lib.grad(lambda p, x, y: lib.np.mean(lib.np.log1p((y - p[0] * x - p[1]) ** 2 / 4)))


def adam(lib):
    """One update of Adam, which has no gradient to take."""
    return lambda w, g, m, v: w - 0.01 * (0.9 * m + 0.1 * g) / (lib.np.sqrt(v * v + g * g) + 1e-8)


def holt(lib):
    """Exponential smoothing with a trend, and the error of its forecasts."""

    def loss(rates, ys):
        def step(state, y):
            miss = y - state[0] - state[1]
            return (state[0] + state[1] + rates[0] * miss, state[1] + rates[1] * miss), miss

        return lib.np.mean(lib.scan(step, (ys[0], ys[1] - ys[0]), ys)[1] ** 2)

    return lib.grad(loss)


def pendulum(lib):
    """A damped, driven pendulum by the midpoint rule."""

    def loss(p, forces):
        def step(s, force):
            def slope(s):
                return lib.np.stack([s[1], force - p[0] * lib.np.sin(s[0]) - p[1] * s[1]])

            return s + 0.01 * slope(s + 0.005 * slope(s)), s[0]

        return lib.np.mean(lib.scan(step, p, forces)[1] ** 2)

    return lib.grad(loss)


def hidden_markov(lib):
    """The forward algorithm, in logs."""

    def log_likelihood(moves, emissions):
        def step(alpha, emission):
            return lib.logsumexp(alpha[:, None] + moves, 0) + emission, None

        return lib.logsumexp(lib.scan(step, emissions[0], emissions)[0], 0)

    return lib.grad(log_likelihood)


def gated_unit(lib):
    """A recurrent net with an update gate, on one sequence or on a batch."""

    def loss(W, inputs):
        def step(h, u):
            gate = lib.sigmoid(h @ W[0] + u)
            return gate * h + (1 - gate) * lib.np.tanh(h @ W[1] + u), h

        return lib.np.mean(lib.scan(step, inputs[0], inputs)[1] ** 2)

    return lib.grad(loss)


def heat(lib):
    """Heat in a ring, with a source."""

    def loss(rate, sources):
        def step(u, source):
            return u + rate * (lib.np.roll(u, 1) - 2 * u + lib.np.roll(u, -1)) + source, None

        return lib.np.mean(lib.scan(step, sources[0], sources)[0] ** 2)

    return lib.grad(loss)


# The function, its length, and its arguments for a length.
ROWS = {
    "Lennard-Jones chain": (lennard_jones, 300_000, lambda n: [normal(n)]),
    "denoising, 500 columns": (denoising, 500, lambda n: normal(2, n, 500)),
    "Student's t": (student, 200_000, lambda n: [normal(2), *normal(2, n)]),
    "Adam's update": (adam, 200_000, lambda n: normal(4, n, dtype="float32")),
    "scan, Holt's smoothing": (holt, 5000, lambda n: [np.array([0.3, 0.05]), normal(n)]),
    "scan, pendulum": (pendulum, 1000, lambda n: [np.array([1.0, 0.3]), normal(n)]),
    "scan, hidden Markov, 6 states": (hidden_markov, 500, lambda n: [normal(6, 6), normal(n, 6)]),
    "scan, heat, 200 cells": (heat, 300, lambda n: [np.full(200, 0.2), normal(n, 200)]),
    "scan, gated unit of 12": (gated_unit, 500, lambda n: [normal(2, 12, 12) / 9, normal(n, 12)]),
    "scan, gated unit of 64, batch 32": (
        gated_unit, 50, lambda n: [normal(2, 64, 64) / 20, normal(n, 32, 64)],
    ),
}  # fmt: skip


def measured(make, args):
    """Seconds for jax.jit, plain and native code; for the first native call; and peak memory."""
    placed, jitted = jax.device_put(args), jax.jit(make(JAX))
    plain, native = (mg.compile(make(MINIGRAPH), native=flag) for flag in (False, True))
    steps = [
        lambda: jitted(*placed).block_until_ready(),
        lambda: plain(*args),
        lambda: native(*args),
    ]
    first, truth = timeit.timeit(steps[2], number=1), np.asarray(steps[0]())
    for step in steps[1:]:
        np.testing.assert_allclose(step(), truth, atol=1e-5 * np.abs(truth).max())
    return seconds(steps, rounds=3), first, [traced(step)[1] for step in steps[1:]]


def main(words):
    """Print the table."""
    titles = "native, µs", "plain / jax.jit", "native / jax.jit", "first call, s", "peak / plain's"
    header("call", "length", *titles, "ten times as long: time", "peak", "native / jax.jit")
    ratios = []
    for name, (make, length, arguments) in ROWS.items():
        if not words or any(word in name for word in words):
            (jit, plain, native), first, peaks = measured(make, list(arguments(length)))
            (long_jit, _, long), _, long_peaks = measured(make, list(arguments(10 * length)))
            ratios.append((plain / jit, native / jit))
            short = f"{1e6 * native:,.0f}", *ratios[-1], first, peaks[1] / peaks[0]
            row(
                name,
                f"{length:,}",
                *short,
                long / native,
                long_peaks[1] / peaks[1],
                long / long_jit,
            )
    row("geometric mean", "", "", *map(statistics.geometric_mean, zip(*ratios, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1:])
