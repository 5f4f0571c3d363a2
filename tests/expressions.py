"""Random graphs with shared nodes, for Hypothesis. Each is a function of one array."""

import numpy as np
from hypothesis import strategies as st

SMOOTH = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / (1 + b * b),
    lambda a, b: -a,
    lambda a, b: a * 1,
    lambda a, b: np.tanh(a) ** 2,
    lambda a, b: np.sin(a),
    lambda a, b: np.exp(np.cos(a)),
    lambda a, b: np.logaddexp(a, b),
    lambda a, b: a.mean(),
    lambda a, b: a.T.T,
    lambda a, b: np.atleast_2d(a).mean(axis=0),
    lambda a, b: np.atleast_2d(a).sum(axis=1, keepdims=True) / 3,
    lambda a, b: np.atleast_1d(a)[::-1],
    lambda a, b: np.ravel(a)[0],
    lambda a, b: np.ravel(a)[[0, -1, 0]].sum() * b,
    lambda a, b: np.atleast_2d(a) @ (np.atleast_2d(a).T @ np.atleast_2d(a)) / a.size,
    lambda a, b: np.broadcast_to(a, np.broadcast_shapes(a.shape, b.shape)),
    lambda a, b: np.ones_like(a) * b,
]
ROUGH = [
    lambda a, b: np.where(a <= 0, 0, a),
    lambda a, b: np.where(a >= 0, a, -a),
    lambda a, b: np.where(a >= 0, a, 0),
    lambda a, b: np.where(a > 0, np.sqrt(a), b),
    lambda a, b: np.maximum(a, b),
    lambda a, b: a - np.atleast_2d(a).max(axis=1, keepdims=True),
    lambda a, b: np.log(a),
    lambda a, b: a / b,
    lambda a, b: a * 0,
    lambda a, b: np.exp(300 * a),
]


def graphs(ops):
    """A list of (op, first operand, second operand): each may use any earlier result."""
    steps = st.tuples(st.integers(0, len(ops) - 1), st.integers(0, 99), st.integers(0, 99))
    return st.lists(steps, min_size=2, max_size=10)


def results(ops, graph, x):
    values = [x, x[0] * 0.5, x[:, :1] - 1]
    for op, first, second in graph:
        values.append(ops[op](values[-1 - first % len(values)], values[second % len(values)]))
    return values[3:]


def loss(ops, graph, x):
    return sum(np.sum(np.sin(value)) for value in results(ops, graph, x)[-3:])
