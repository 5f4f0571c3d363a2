"""No rewrite changes a result beyond rounding, inf and NaN included."""

import functools
import warnings

import numpy as np
import pytest
from expressions import ROUGH, SMOOTH, graphs, loss, results
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import minigraph as mg

SHAPES = st.sampled_from([(2, 3), (40, 3), (70, 64)])  # each size has rewrites of its own


def outcome(f, x):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return f(x), [warning.category for warning in caught]


@settings(max_examples=150)
@given(graphs(SMOOTH + ROUGH), SHAPES, st.sampled_from([0.5, 0.0, np.inf, np.nan]))
def test_values(graph, shape, special):
    f = functools.partial(results, SMOOTH + ROUGH, graph)
    compiled, x = mg.compile(f), np.random.default_rng(0).uniform(-1, 1, shape)
    outcome(compiled, x)
    x[1, 1] = special
    for got, want in zip(outcome(compiled, x)[0], f(mg.constant(x)), strict=True):
        assert_allclose(got, want.value, rtol=1e-7, atol=1e-9, strict=True)


@settings(max_examples=150)
@given(graphs(SMOOTH + ROUGH[:-1]), SHAPES, st.sampled_from([0.5, 0.0, np.inf, np.nan]))
def test_gradients_and_warnings(graph, shape, special):
    f = mg.grad(functools.partial(loss, SMOOTH + ROUGH, graph))
    compiled, x = mg.compile(f), np.random.default_rng(0).uniform(0.1, 1, shape)
    for x[1, 1] in (0.3, special, special):
        (got, got_warnings), (want, want_warnings) = outcome(compiled, x), outcome(f, x)
        assert got_warnings == want_warnings
        assert_allclose(got, want, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("n", range(-9, 10))
def test_whole_powers(n):
    x = np.array([-2.5, -0.0, 0.0, 1e-9, 3.0, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        assert_allclose(mg.compile(lambda x: x**n)(x), np.power(x, n), rtol=1e-14)
    if n >= 0:
        assert mg.compile(lambda k: k**n)(np.array([-3])).tolist() == [(-3) ** n]


def scalar_network(weights, inputs):
    total = 0.0
    for row in inputs:
        hidden = [mg.relu(sum(w * x for w, x in zip(unit, row, strict=True))) for unit in weights]
        total = total + mg.tanh(sum(hidden) / 9) * hidden[0] - mg.maximum(hidden[1], 0.5)
    return total


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_wide_scalar_graph_runs_as_a_few_array_operations(dtype):
    random = np.random.default_rng(0)
    weights, inputs = (
        random.normal(size=(9, 4)).astype(dtype),
        random.normal(size=(60, 4)).astype(dtype),
    )
    f = mg.value_and_grad(
        lambda w, x: scalar_network([list(r) for r in w], [list(r) for r in x]), (0, 1)
    )
    compiled = mg.compile(f)
    compiled(-weights, inputs / 2)
    (got, got_grads), (want, want_grads) = compiled(weights, inputs), f(weights, inputs)
    for a, b in zip((got, *got_grads), (want, *want_grads), strict=True):
        assert_allclose(a, b, atol=1000 * np.finfo(dtype).eps, strict=True)
    assert len(compiled.source.splitlines()) < 200


SCALAR_OPS = [
    *SMOOTH[:10],
    *ROUGH[:5],
    lambda a, b: a * b + b * b + a,
    lambda a, b: a.astype(np.float32).astype(float) * (b > 0),
    lambda a, b: mg.stack([a, b]).sum(),
]


@settings(max_examples=25)
@given(graphs(SCALAR_OPS))
def test_random_wide_scalar_graphs(graph):
    def f(x):
        ends = []
        for k in range(len(x)):
            values = [x[k], x[k - 1], x[0]]
            for op, first, second in graph[: 2 + k % 9]:
                values.append(
                    SCALAR_OPS[op](values[-1 - first % len(values)], values[second % len(values)])
                )
            ends.append(values[-1])
        return sum(ends) + mg.sin(mg.stack(ends)).sum() + ends[5]

    x, both = np.random.default_rng(0).uniform(0.1, 1, 120), mg.value_and_grad(f)
    for got, want in zip(outcome(mg.compile(both), x)[0], outcome(both, x)[0], strict=True):
        assert_allclose(got, want, rtol=1e-6, atol=1e-6)


def test_a_deep_narrow_graph_stays_plain_python():
    def recurrence(x, rate):
        for _ in range(2000):
            x = x * rate + 1
        return x

    f = mg.compile(mg.grad(recurrence, (0, 1)))
    assert_allclose(f(1.0, 1.0), (1, 2000 + 2000 * 1999 / 2))
    assert "buffer" not in f.source
