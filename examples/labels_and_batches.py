"""Labels or one-hot rows, three ways to add a bias, and why a minibatch is one matrix product."""

import timeit
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from plotting import save

import minigraph as mg

rng = np.random.default_rng(0)
X, labels = rng.random((64, 784)), rng.integers(10, size=64)
W, b = rng.normal(0, 0.05, (784, 10)), rng.normal(size=10)


def batch_loss(W, b, X, labels):
    """All samples at once: X (n, 784) @ W (784, 10) + b."""
    return mg.cross_entropy(X @ W + b, labels)


def loop_loss(W, b, X, labels):
    """The same number, a sample at a time."""
    return sum(batch_loss(W, b, x, label) for x, label in zip(X, labels, strict=True)) / len(X)


with_ones = np.column_stack([X, np.ones(len(X))])
losses = {
    "class numbers": batch_loss(W, b, X, labels),
    "one-hot rows": batch_loss(W, b, X, mg.one_hot(labels, 10)),
    "b of shape (1, 10)": batch_loss(W, b[None, :], X, labels),
    "a column of ones for b": mg.cross_entropy(with_ones @ np.vstack([W, b]), labels),
    "a loop over samples": loop_loss(W, b, X, labels),
}
for name, loss in losses.items():
    print(f"{name:<24}loss {loss:.12f}")

ways = {
    "a loop over samples": mg.grad(loop_loss),
    "one matrix product": mg.grad(batch_loss),
    "the same, compiled": mg.compile(mg.grad(batch_loss)),
}
sizes = [1, 2, 4, 8, 16, 32, 64]
figure = Figure((6.4, 3.8))
axes = figure.subplots()
print("\nOne gradient, for 64 samples:")
for name, gradient in ways.items():
    calls = [partial(gradient, W, b, X[:size], labels[:size]) for size in sizes]
    times = [1000 * min(timeit.repeat(call, number=1, repeat=7)) for call in calls]
    print(f"{name:<24}{times[-1]:7.2f} ms")
    axes.loglog(sizes, times, "o-")
    colour = axes.lines[-1].get_color()
    axes.text(72, times[-1], f"{name}\n{times[-1]:.2f} ms", color=colour, va="center")
axes.set(title="The time for one gradient", xlabel="samples in the batch", ylabel="milliseconds")
axes.set_xticks(sizes, labels=sizes)
axes.yaxis.set_major_formatter("{x:g}")
axes.minorticks_off()
save(figure, "labels_and_batches")
