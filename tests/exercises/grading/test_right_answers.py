"""Any right answer passes, however it is written. A shortcut is told that it is one."""

import math
from graphlib import TopologicalSorter

import numpy as np
import pytest
import scipy.special

import minigraph as mg
from minigraph import grad as renamed
from minigraph.exercises import check


def multiply(x, y):
    return x * y


def matmul_by_loops(X, W, g):
    n, j, k = range(len(X)), range(len(W)), range(W.shape[1])
    dX = [[sum(g[a][c] * W[b][c] for c in k) for b in j] for a in n]
    return [dX, [[sum(X[a][b] * g[a][c] for a in n) for c in k] for b in j]]


def restores_by_subtracting(f, x):
    x = np.asarray(x, float)
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        x[index] += 1e-6
        above = f(x)
        x[index] -= 2e-6
        gradient[index] = (above - f(x)) / 2e-6
        x[index] += 1e-6
    return gradient


def neuron_with_math(w0, x0, w1, x1, w2, g):
    f = 1 / (1 + math.exp(-(w0 * x0 + w1 * x1 + w2)))
    return np.array([x0, w0, x1, w1, 1]) * f * (1 - f) * g


def order_by_graphlib(inputs, output):
    keep = [output]
    for node in keep:
        keep += inputs[node]
    return reversed(list(TopologicalSorter({n: inputs[n] for n in keep}).static_order()))


def softmax_by_jacobians(z, g):
    return [(np.diag(p) - np.outer(p, p)) @ u for p, u in zip(softmax(z), g, strict=True)]


def softmax(z):
    return scipy.special.softmax(z, axis=1)


def logistic_that_overflows_harmlessly(w, b, X, y):
    z = X @ w + b
    p = np.where(z > 0, 1 / (1 + np.exp(-10 * z) ** 0.1), np.exp(z) / (1 + np.exp(z)))
    return ((p - y)[:, None] * X).mean(axis=0), float(np.mean(p - y))


def regression_by_samples(W, b, X, labels, l2):
    dW, db = l2 * W, np.zeros_like(b)
    for x, label in zip(X, labels, strict=True):
        p = scipy.special.softmax(x @ W + b)
        p[label] -= 1
        dW, db = dW + np.outer(x, p) / len(X), db + p / len(X)
    return dW, db


def network_of_plain_ops(W1, W2, X, labels):
    first = mg.einsum("nj,jk->nk", X, W1)
    squashed = first * (1 + first * first) ** -0.5
    z = (mg.maximum(first, 0.1 * first) + squashed * mg.tanh(squashed)) @ W2
    return mg.mean(mg.logsumexp(z, axis=1) - z[np.arange(len(X)), labels])


def checks_itself(x, y, g):
    dx, dy = y * g, x * g
    mg.gradcheck(lambda x: multiply(x, y) * g, x)
    assert np.isclose(dx, mg.grad(multiply)(x, y) * g)
    assert np.isclose(y, (multiply(x + 1e-4, y) - multiply(x - 1e-4, y)) / 2e-4, rtol=1e-3)
    return dx, dy


def logsumexp_that_checks_itself(z):
    out = z.max(axis=1) + np.log(np.exp(z.T - z.max(axis=1)).sum(axis=0))
    assert np.allclose(out, scipy.special.logsumexp(z, axis=1))
    return out


def squared_error_by_jacobians(W, X, Y):
    D = [
        2 * (np.diag(p) - np.outer(p, p)) @ (p - y) for p, y in zip(softmax(X @ W), Y, strict=True)
    ]
    return X.T @ D / len(X)


def network_by_samples(W1, b1, W2, b2, X, labels):
    totals = [np.zeros_like(each) for each in (W1, b1, W2, b2)]
    for x, label in zip(X, labels, strict=True):
        delta = scipy.special.softmax(np.tanh(x @ W1 + b1) @ W2 + b2)
        delta[label] -= 1
        below = W2 @ delta / np.cosh(x @ W1 + b1) ** 2
        parts = np.outer(x, below), below, np.outer(np.tanh(x @ W1 + b1), delta), delta
        totals = [total + part for total, part in zip(totals, parts, strict=True)]
    return [total / len(X) for total in totals]


def batch_norm_in_one_line(x, gamma, beta, g):
    n, scale = len(x), (x.var(axis=0) + 1e-5) ** -0.5
    xhat = (x - x.mean(axis=0)) * scale
    dbeta, dgamma = g.sum(axis=0), (g * xhat).sum(axis=0)
    return gamma * scale / n * (n * g - dbeta - xhat * dgamma), dgamma, dbeta


def batch_norm_by_jacobians(x, gamma, beta, g):
    n, std = len(x), np.sqrt(np.mean(x**2, axis=0) - x.mean(axis=0) ** 2 + 1e-5)
    xhat = (x - x.mean(axis=0)) / std
    slopes = np.eye(n)[..., None] - 1 / n - xhat[:, None] * xhat / n
    return np.einsum("ijk,ik->jk", slopes, g) * gamma / std, (g * xhat).sum(axis=0), g.sum(axis=0)


class WithClosures:
    """Each gate leaves a function behind, and the order comes from graphlib."""

    def __init__(self, value, parents=(), send=lambda g: ()):
        self.value, self.grad, self.parents, self.send = value, 0, parents, send

    def __add__(a, b):
        return type(a)(a.value + b.value, (a, b), lambda g: (g, g))

    def __mul__(a, b):
        return type(a)(a.value * b.value, (a, b), lambda g: (g * b.value, g * a.value))

    def __pow__(a, n):
        return type(a)(np.power(a.value, n), (a,), lambda g: [g * n * a.value ** (n - 1)])

    def tanh(a):
        return type(a)(
            1 - 2 / (np.exp(2 * a.value) + 1), (a,), lambda g: [g / np.cosh(a.value) ** 2]
        )

    def order(self):
        found = [self]
        for node in found:
            found += [each for each in set(node.parents) if each not in found]
        return reversed([*TopologicalSorter({n: n.parents for n in found}).static_order()])

    def backward(self):
        self.grad = 1
        for node in self.order():
            for parent, share in zip(node.parents, node.send(node.grad), strict=True):
                parent.grad += share


class WithATape(WithClosures):
    tape = []  # noqa: RUF012

    def __init__(self, *parts):
        super().__init__(*parts)
        self.tape.append(self)

    def order(self):
        while self.tape:
            yield self.tape.pop()


RIGHT = [
    (1, lambda f, x, h: 0.5 * (f(h + x) / h - f(-h + x) / h)),
    (2, lambda x: 1e-5 * (1 + abs(x))),
    (2, lambda x: max(1e-6, 1e-6 * abs(x))),
    (3, lambda a, b: np.max(abs(a - b) / np.maximum(np.maximum(abs(a), abs(b)), 1e-300))),
    (4, restores_by_subtracting),
    (5, lambda x, y, g: [multiply(g, y), multiply(x, g)]),
    (5, lambda x, y, g: (np.float32(y * g), np.float32(x * g))),
    (5, checks_itself),
    (6, lambda x, y, g: (g * y**-1, -(y**-2) * x * g)),
    (7, neuron_with_math),
    (8, lambda x, y, g: ((y + mg.cos(x)) * g, x * g)),
    (9, lambda x, g: g * 2 * x * math.exp(x * x) * math.sqrt(2) * math.sin(x * x + math.pi / 4)),
    (10, order_by_graphlib),
    (11, lambda x, g: g * (x >= 0)),
    (11, lambda x, g: g * np.heaviside(x, 0.5)),
    (12, lambda x, g: np.eye(x.shape[1])[x.argmax(axis=1)] * g[:, None]),
    (13, lambda x, b, g: (g.tolist(), (np.ones(len(x)) @ g).reshape(b.shape))),
    (14, lambda x, axis, g: np.stack([g / x.shape[axis]] * x.shape[axis], axis)),
    (15, matmul_by_loops),
    (15, lambda X, W, g: (np.einsum("nk,jk->nj", g, W), np.einsum("nj,nk->jk", X, g))),
    (16, lambda table, indices, g: np.eye(len(table))[indices].T @ g),
    (17, softmax_by_jacobians),
    (18, lambda z: [max(row) + math.log(sum(np.exp(row - max(row)))) for row in z]),
    (18, logsumexp_that_checks_itself),
    (
        19,
        [
            lambda z, y: np.mean([np.logaddexp.reduce(z[n]) - z[n, k] for n, k in enumerate(y)]),
            lambda z, y, g: g * (softmax(z) - (np.arange(z.shape[1]) == y[:, None])) / len(y),
        ],
    ),
    (20, logistic_that_overflows_harmlessly),
    (21, regression_by_samples),
    (22, network_of_plain_ops),
    (23, squared_error_by_jacobians),
    (24, network_by_samples),
    (25, batch_norm_in_one_line),
    (25, batch_norm_by_jacobians),
    (26, WithClosures),
    (26, WithATape),
]


@pytest.mark.parametrize(("number", "answer"), RIGHT)
def test_a_right_answer_passes(number, answer):
    result = check(number, answer)
    assert result, result


def by_backward(x, y, g):
    x, y = mg.variable(x), mg.variable(y)
    (x * y).backward(g)
    return x.grad, y.grad


made_earlier = mg.grad(multiply, (0, 1))


@pytest.mark.parametrize(
    "answer",
    [
        by_backward,
        lambda x, y, g: mg.vjp(multiply, x, y)[1](g),
        lambda x, y, g: [g * each for each in renamed(multiply, (0, 1))(x, y)],
        lambda x, y, g: [g * each for each in made_earlier(x, y)],
        lambda x, y, g: (y * g, mg.jvp(multiply, (x, y), (0.0, g))[1]),
        mg.grad(lambda x, y, g: x * y * g, (0, 1)),
    ],
)
def test_letting_the_library_differentiate_is_told_so(answer):
    result = check("multiply_gate", answer)
    assert result.status == "fail"
    assert "let minigraph find the gradient" in result.message


@pytest.mark.parametrize(
    "answer",
    [
        lambda z: scipy.special.logsumexp(z, axis=1),
        lambda z: mg.logsumexp(z, axis=1).value,
        lambda z: (z - scipy.special.log_softmax(z, axis=1))[:, 0],
        lambda z: (z - mg.log_softmax(z).value)[:, 0],
        scipy.special.logsumexp,
    ],
)
def test_a_librarys_logsumexp_is_no_answer(answer):
    result = check("logsumexp", answer)
    assert result.status == "fail"
    assert "work it out yourself" in result.message


def test_an_engine_may_not_be_the_librarys():
    assert "let minigraph find" in check("scalar_engine", OnNodes).message


class OnNodes:
    def __init__(self, x):
        self.node = x if isinstance(x, mg.Node) else mg.variable(x)
        self.value, self.backward = self.node.value, self.node.backward

    def __add__(self, other):
        return OnNodes(self.node + other.node)


def matmul_by_nudging(h):
    def total(X, W, g):
        return np.sum(X @ W * g)

    def nudges(a):
        return h * np.eye(a.size).reshape(-1, *a.shape)

    def backward(X, W, g):
        dX = [total(X + d, W, g) - total(X - d, W, g) for d in nudges(X)]
        dW = [total(X, W + d, g) - total(X, W - d, g) for d in nudges(W)]
        return np.reshape(dX, X.shape) / (2 * h), np.reshape(dW, W.shape) / (2 * h)

    return backward


def diamond(x):
    return np.sin(x**2) * np.exp(x**2)


@pytest.mark.parametrize(
    ("number", "answer"),
    [
        (5, lambda x, y, g: (g * ((x + 1e-5) * y - (x - 1e-5) * y) / 2e-5, x * g)),
        (5, lambda x, y, g: (g * (multiply(x + 0.3, y) - multiply(x, y)) / 0.3, x * g)),
        (9, lambda x, g: g * (diamond(x + 1e-5) - diamond(x - 1e-5)) / 2e-5),
        (9, lambda x, g: g * (diamond(x + 0.01) - diamond(x)) / 0.01),
        (9, lambda x, g: g * diamond(x + 1e-20j).imag / 1e-20),
        (11, lambda x, g: g * (np.maximum(x + 1e-6, 0) - np.maximum(x - 1e-6, 0)) / 2e-6),
        (15, matmul_by_nudging(1e-5)),
        (15, matmul_by_nudging(1e-2)),
    ],
)
def test_differences_in_place_of_a_formula_are_told_so(number, answer):
    result = check(number, answer)
    assert result.status == "fail"
    assert "finite differences" in result.message


def test_a_helper_that_is_called_near_an_argument_is_no_proof_of_differences():
    result = check(9, lambda x, g: g * diamond(x + 1e-5))
    assert result.status == "fail" and "finite differences" not in result.message
    result = check(9, lambda x, g: g * (diamond(x) + diamond(x + 1e-5)))
    assert result.status == "fail" and "finite differences" not in result.message
