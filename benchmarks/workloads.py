"""One loss-and-gradient step, written for minigraph, for each peer, and by hand.

Each entrant takes a problem and returns a function that gives the list of gradients.
"""

import itertools
from typing import NamedTuple

import numpy as np

import minigraph as mg


class Problem(NamedTuple):
    """Layers of (weights, bias), with relu between them, and a batch with its labels."""

    layers: list
    X: np.ndarray
    y: np.ndarray


def problem(rows, widths, dtype):
    """A seeded problem of that size."""
    random = np.random.default_rng(1)
    layers = [
        (random.standard_normal((m, n), dtype) / m**0.5, random.standard_normal(n, dtype) / 4)
        for m, n in itertools.pairwise(widths)
    ]
    X = random.standard_normal((rows, widths[0]), dtype)
    return Problem(layers, X, random.integers(widths[-1], size=rows))


def scores(layers, X, relu):
    """The network's output, in any library."""
    for depth, (W, b) in enumerate(layers):
        X = (relu(X) if depth else X) @ W + b
    return X


def flat(layers):
    """[W0, b0, W1, b1...]."""
    return [array for layer in layers for array in layer]


def by_hand(p):
    """Backpropagation derived on paper, in NumPy, in place where that is natural."""
    samples = np.arange(len(p.y))

    def step():
        seen = [p.X]
        for W, b in p.layers[:-1]:
            seen.append(np.maximum(seen[-1] @ W + b, 0))
        shifted = scores(p.layers[-1:], seen[-1], None)
        shifted -= shifted.max(1, keepdims=True)
        error = np.exp(shifted)
        totals = error.sum(1)
        np.mean(np.log(totals) - shifted[samples, p.y])  # the loss, which the others compute too
        error /= totals[:, None]
        error[samples, p.y] -= 1
        error /= len(samples)
        gradients = []
        for (W, _), inputs in zip(p.layers[::-1], seen[::-1], strict=True):
            gradients.insert(0, (inputs.T @ error, error.sum(0)))
            if inputs is not p.X:
                error = (error @ W.T) * (inputs > 0)
        return flat(gradients)

    return step


def eager(p):
    """minigraph, building and sweeping the graph each time."""
    layers, X = [tuple(map(mg.variable, layer)) for layer in p.layers], mg.constant(p.X)

    def step():
        mg.cross_entropy(scores(layers, X, mg.relu), p.y).backward()
        return [variable.grad for variable in flat(layers)]

    return step


def compiled(p):
    """minigraph, through mg.compile."""
    run = mg.compile(
        mg.value_and_grad(lambda layers, X, y: mg.cross_entropy(scores(layers, X, mg.relu), y))
    )
    return lambda: flat(run(p.layers, p.X, p.y)[1])


def _loss_in(xp, fixed):
    """Cross-entropy for a library that mirrors NumPy. `fixed` stops a gradient."""

    def loss(layers, X, y):
        z = scores(layers, X, lambda a: xp.maximum(a, 0))
        z = z - fixed(z).max(axis=1, keepdims=True)
        return xp.mean(xp.log(xp.sum(xp.exp(z), axis=1)) - z[np.arange(len(y)), y])

    return loss


def autograd(p):
    """HIPS autograd."""
    import autograd.numpy
    from autograd.tracer import getval

    run = autograd.value_and_grad(_loss_in(autograd.numpy, getval))
    return lambda: flat(run(*p)[1])


def jax(p):
    """JAX, under jit."""
    import jax

    jax.config.update("jax_enable_x64", True)
    run = jax.jit(jax.value_and_grad(_loss_in(jax.numpy, jax.lax.stop_gradient)))
    placed = jax.device_put(tuple(p))
    return lambda: flat(jax.block_until_ready(run(*placed))[1])


def torch(p):
    """PyTorch, eager."""
    import torch

    layers = [[torch.from_numpy(a).requires_grad_() for a in layer] for layer in p.layers]
    X, y = map(torch.from_numpy, (p.X, p.y))
    loss = torch.nn.functional.cross_entropy
    return lambda: torch.autograd.grad(loss(scores(layers, X, torch.relu), y), flat(layers))


# The same networks one number at a time, with the sum of squared outputs as the loss.


def _scalar_loss(layers, X, relu):
    total = 0.0
    for values in X.tolist():
        for depth, (W, b) in enumerate(layers):
            values = [relu(value) for value in values] if depth else values
            units = list(b)
            for value, row in zip(values, W, strict=True):
                units = [unit + w * value for unit, w in zip(units, row, strict=True)]
            values = units
        total = sum((value * value for value in values), total)
    return total


def _each(function, nested):
    if isinstance(nested, list | tuple):
        return [_each(function, item) for item in nested]
    return function(nested)


def _one_leaf_per_number(p, leaf, relu):
    def step():
        layers = _each(lambda array: _each(leaf, array.tolist()), p.layers)
        _scalar_loss(layers, p.X, relu).backward()
        return flat(_each(lambda number: number.grad, layers))

    return step


def scalar_eager(p):
    """minigraph, with a variable for each weight."""
    return _one_leaf_per_number(p, mg.variable, mg.relu)


def micrograd(p):
    """micrograd."""
    from micrograd.engine import Value

    return _one_leaf_per_number(p, Value, Value.relu)


def scalar_compiled(p):
    """minigraph, through mg.compile."""

    def loss(layers):
        return _scalar_loss([([*map(list, W)], list(b)) for W, b in layers], p.X, mg.relu)

    run = mg.compile(mg.value_and_grad(loss))
    return lambda: flat(run(p.layers)[1])
