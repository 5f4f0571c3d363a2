"""Losses and layers from a first course. Each is a few statements, whose last gives the result."""

import numpy as np

import minigraph as mg

CENTRED = "mu = Z.mean({0}, keepdims=True); v = ((Z - mu) ** 2).mean({0}, keepdims=True)"
COURSE = [
    "norm(A @ x - c) ** 2",
    "norm(x)",
    "np.sqrt(x @ x)",
    "norm(x - w)",
    "x @ t / (norm(x) * norm(t))",
    "norm(X @ W - T) ** 2 + lam * norm(W) ** 2",
    "np.trace(X.T @ X @ S)",
    "np.trace(S)",
    "np.trace(W.T @ S @ W)",
    "np.trace(inv(S))",
    "det(S)",
    "np.log(det(S))",
    "np.linalg.slogdet(S)[1]",
    "t @ inv(S) @ t",
    "t @ np.linalg.solve(S, x)",
    "x @ S @ x",
    "x @ S @ x / (x @ x)",
    "(t - x) @ inv(S) @ (t - x) / 2 + np.log(det(S)) / 2",
    "np.sum(np.log(sigma) + (c - mu) ** 2 / (2 * sigma**2))",
    "-np.sum(np.log(np.exp(-((c - mu) ** 2) / (2 * sigma**2)) / (sigma * np.sqrt(2 * np.pi))))",
    "5 * np.log(sigma) + np.sum((c - mu) ** 2) / (2 * sigma**2)",
    "np.mean((c - mu) ** 2)",
    "np.sum(sigma - c * np.log(sigma))",
    "np.sqrt(np.mean((A @ x - c) ** 2))",
    "x.var()",
    "x.std()",
    "p = mg.softmax(x); -np.sum(p * np.log(p))",
    "p = mg.softmax(x); np.sum(p * np.log(p / t))",
    "-np.sum(1 + w - x**2 - np.exp(w)) / 2",
    "mg.logsumexp(x)",
    "E = np.exp(Z); P = E * E.sum(1, keepdims=True) ** -1; -np.log(P)[range(5), y].mean()",
    "E = np.exp(Z); P = (1 / E.sum(1, keepdims=True)) * E; -np.log(P[range(5), y]).mean()",
    "mg.cross_entropy(Z / sigma, y)",
    "-np.log(mg.sigmoid(x @ w)) - np.log(mg.sigmoid(-t @ w))",
    "np.maximum(0, norm(x - w) ** 2 - norm(x - t) ** 2 + 9)",
    "X @ W + b",
    "W.T @ x + b",
    "mg.sigmoid(X @ W + b)",
    "mg.relu(Z @ W + b)",
    "np.tanh(S @ x + W @ b)",
    "Z + mg.relu(Z @ W) @ W.T",
    "mg.softmax(x)",
    "mg.softmax(Z)",
    "mg.log_softmax(x)",
    "x / norm(x)",
    "x * mg.sigmoid(x)",
    "mg.softplus(x)",
    "Z - Z.mean(0)",
    "Z.mean(0)",
    "np.outer(x, b)",
    "(x - x.mean()) / np.sqrt(x.var() + 1e-5)",
    "(x - x.mean()) / x.std()",
    "(x - np.sum(x) / 4) / np.sqrt(np.sum((x - np.sum(x) / 4) ** 2) / 4 + 1e-5)",
    "gamma * (Z - Z.mean(0)) / np.sqrt(Z.var(0) + 1e-5) + beta",
    CENTRED.format(0) + "; gamma * ((Z - mu) / np.sqrt(v + 1e-5)) + beta",
    CENTRED.format(1) + "; (Z - mu) * (v + 1e-5) ** -0.5 * gamma + beta",
    "gamma * (x / np.sqrt(np.mean(x**2) + 1e-6))",
    "mg.softmax(Q @ K.T / np.sqrt(3)) @ V",
    "np.convolve(x, b, 'valid')",
    "np.convolve(x, b, 'same')",
    "inv(S)",
    "W[y]",
    "Z * (X > 0) / 0.8",
]


def made(source):
    """The node that a source gives. `A`, `X`, `T`, `c`, `t`, `y` and `lam` are data."""
    random = np.random.default_rng(0)
    weights = {"x": 4, "w": 4, "b": 2, "W": (4, 2), "Z": (5, 4), "gamma": 4, "beta": 4}
    weights |= dict.fromkeys("QKV", (5, 3))
    values = {name: random.normal(size=shape) for name, shape in weights.items()}
    values |= {"S": 2 * np.eye(4) + random.normal(size=(4, 4)) / 4, "mu": 0.3, "sigma": 0.7}
    shapes = {"A": (5, 4), "X": (5, 4), "T": (5, 2), "c": 5}
    data = {name: random.normal(size=shape) for name, shape in shapes.items()}
    data |= {"t": random.uniform(size=4), "y": [0, 3, 1, 1, 2], "lam": 0.3}
    scope = {name: mg.variable(x, name) for name, x in values.items()}
    scope |= {name: mg.constant(x, name) for name, x in data.items()}
    scope |= {"np": np, "mg": mg} | {f: getattr(np.linalg, f) for f in ("norm", "inv", "det")}
    *statements, result = source.split("; ")
    exec("\n".join(statements), scope)
    return eval(result, scope)
