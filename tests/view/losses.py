"""Losses as people write them. Each is a few statements, whose last gives the loss."""

import numpy as np

import minigraph as mg
from minigraph.scipy import special

SOFTMAX = "E = np.exp(Z - Z.max(axis=1, keepdims=True)); P = E / E.sum(axis=1, keepdims=True)"
LOGITS, SCORE, ROWS = "Z = X @ W + b", "z = X @ w + w0", "np.arange(N)"
SIGMOID = "p = 1 / (1 + np.exp(-z))"

SOFTMAX_REGRESSION = [
    f"{LOGITS}; {rest}"
    for rest in [
        "mg.cross_entropy(Z, Y)",
        "mg.cross_entropy(Z, labels)",
        "mg.cross_entropy(Z, mg.one_hot(labels, 3))",
        "mg.cross_entropy(Z, labels, 'sum') / N",
        "-(Y * mg.log(mg.softmax(Z))).sum() / N",
        "-(Y * mg.log_softmax(Z)).sum(axis=1).mean()",
        f"-mg.log_softmax(Z)[{ROWS}, labels].mean()",
        f"(mg.logsumexp(Z, axis=1) - Z[{ROWS}, labels]).mean()",
        "np.mean(special.logsumexp(Z, axis=1) - (Y * Z).sum(1))",
        "-special.xlogy(Y, special.softmax(Z, axis=1)).sum() / N",
        f"{SOFTMAX}; -np.sum(Y * np.log(P)) / N",
        f"{SOFTMAX}; -np.log(P[Y == 1]).mean()",
        f"{SOFTMAX}; -np.log(P[{ROWS}, labels].named('right')).named('cost').mean()",
        f"{SOFTMAX}; np.mean(np.sum(-Y * np.log(P), axis=1))",
        f"{SOFTMAX}; -1 / N * np.sum(np.log(P[range(N), labels]))",
        f"{SOFTMAX}; -np.log((P * Y).sum(1)).mean()",
        f"{SOFTMAX}; -np.log(np.take_along_axis(P, labels[:, None], 1)).mean()",
        f"{SOFTMAX}; -np.sum(Y * np.log(P + 1e-15)) / N",
        f"{SOFTMAX}; -np.sum(Y * np.log(np.clip(P, 1e-12, 1))) / N",
        f"P = np.exp(Z) / np.sum(np.exp(Z), axis=1)[:, None]; -np.log(P[{ROWS}, labels]).mean()",
        "E = np.exp(Z - np.max(Z)); P = E / E.sum(1).reshape(-1, 1); -np.sum(Y * np.log(P)) / N",
        "S = Z - Z.max(1, keepdims=True); "
        f"-(S - np.log(np.exp(S).sum(1, keepdims=True)))[{ROWS}, labels].mean()",
        f"np.mean(np.log(np.exp(Z).sum(1)) - Z[{ROWS}, labels])",
        "S = (Z.named('Z') - Z.max(1, keepdims=True)).named('S'); E = np.exp(S).named('E'); "
        "P = (E / E.sum(1, keepdims=True)).named('P'); -np.sum(Y * np.log(P)) / N",
    ]
]
LOGISTIC_REGRESSION = [
    f"{SCORE}; {rest}"
    for rest in [
        "mg.binary_cross_entropy(z, y)",
        f"{SIGMOID}; -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))",
        f"{SIGMOID}; np.mean(-y * np.log(p) - (1 - y) * np.log(1 - p))",
        f"{SIGMOID}; np.sum(-(1 - y) * np.log(1 - p) - y * np.log(p)) / N",
        f"{SIGMOID}; -(y @ np.log(p) + (1 - y) @ np.log(1 - p)) / N",
        f"{SIGMOID}; -np.mean(np.where(y == 1, np.log(p), np.log(1 - p)))",
        f"{SIGMOID}; p = np.clip(p, 1e-7, 1 - 1e-7); "
        "-np.mean(y * np.log(p) + (1 - y) * np.log1p(-p))",
        f"{SIGMOID}; -np.mean(y * np.log(p + 1e-15) + (1 - y) * np.log(1 - p + 1e-15))",
        "p = np.exp(z) / (1 + np.exp(z)); -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))",
        "p = (1 + np.e ** -z) ** -1; -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))",
        "-np.mean(y * np.log(mg.sigmoid(z)) + (1 - y) * np.log(1 - mg.sigmoid(z)))",
        "-np.mean(y * mg.log_sigmoid(z) + (1 - y) * mg.log_sigmoid(-z))",
        "p = special.expit(z); -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))",
        "np.mean(np.log(1 + np.exp(z)) - y * z)",
        "np.mean(np.logaddexp(0, z) - y * z)",
        "p = 1 / (1 + np.exp(-np.clip(z, -500, 500))); "
        "-(y * np.log(p) + (1 - y) * np.log(1 - p)).mean()",
        "np.mean(mg.softplus(z) - y * z)",
    ]
]
OTHERS = [
    "mg.mse(mg.softmax(X @ W), Y, 'sum') / N",
    f"{LOGITS}; {SOFTMAX}; np.mean((P - Y) ** 2)",
    "mg.cross_entropy(X @ W + b, labels) + 0.01 * (W**2).sum()",
    "mg.cross_entropy(X @ W, Y) + lam / 2 * np.sum(W * W)",
    "mg.cross_entropy(X @ W, 0.9 * Y + 0.1 / 3)",
    "mg.cross_entropy(W.T @ x + b, 2)",
    "-np.log(mg.softmax(x @ W)[1])",
    "E = np.exp(W.T @ X.T); P = E / E.sum(axis=0); -np.sum(Y.T * np.log(P)) / N",
    f"{SCORE}; mg.mse(z, y)",
    f"{SCORE}; np.sum((y - z) ** 2) / (2 * N) + 0.1 * np.abs(w).sum()",
    "r = X @ w - y; r @ r / 2 + lam * w @ w",
    "np.linalg.norm(X @ w - y) ** 2",
    f"{SCORE}; mg.mse(mg.sigmoid(z), y)",
    f"{SCORE}; np.mean(np.maximum(0, 1 - (2 * y - 1) * z)) + lam * w @ w",
    f"{SCORE}; np.mean(np.log(1 + np.exp(-(2 * y - 1) * z)))",
    f"{SCORE}; np.mean(np.exp(z) - y * z)",
    f"{SCORE}; np.mean(np.maximum(z, 0) - z * y + np.log1p(np.exp(-abs(z))))",
    f"{SCORE}; r = z - y; np.where(abs(r) < 1, r**2 / 2, abs(r) - 0.5).mean()",
    *[
        f"H = {activation}; mg.cross_entropy(H @ W2 + b, labels)"
        for activation in [
            "mg.sigmoid(X @ W1 + b1)",
            "np.tanh(X @ W1 + b1)",
            "mg.relu(X @ W1 + b1)",
            "mg.relu(X @ (W1 - W1.value))",
            "np.maximum(0, X @ W1 + b1)",
            "(A := X @ W1) * (A > 0)",
            "np.where((A := X @ W1) > 0, A, 0.01 * A)",
        ]
    ],
    "h = np.tanh(W1.T @ x + b1); np.sum((W2.T @ h - Y[0]) ** 2) / 2",
    "H = 1 / (1 + np.exp(-(X @ W1))); mg.mse(H @ W2, Y)",
    "H = np.tanh(mg.relu(X @ W1 + b1) @ W2 + b); mg.binary_cross_entropy(H @ b, y)",
    "w @ (X.T @ X) @ w / 2 - x @ w",
    "(s * t + w0 - 3) ** 2",
    "1 / (1 + np.exp(-(s * t + w0)))",
    "np.exp(s) / (1 + np.exp(s))",
    "s**3 - 2 * s * t + 1 / t",
    "np.sin(s**2) * np.exp(-s * t)",
    "np.sqrt(s**2 + t**2)",
    "(1 - s) ** 2 + 100 * (t - s**2) ** 2",
    "(s + t) / (s - t) + s**t + np.log2(t)",
    "np.log(t) + (s - w0) ** 2 / (2 * t**2) + np.log(2 * np.pi) / 2",
    "s * mg.stop_gradient(t) + s * t",
    "w[0] * w[1] + np.sum(w[1:] ** 2)",
    "np.tanh(20 * t)",
    f"{SCORE}; p = 1 / (1 + np.exp(-z)).named('d'); -(y * np.log(p)).mean()",
    "np.sum((X @ w)[y == 1] ** 2)",
    "c = y[:, None]; p = mg.sigmoid(X @ w[:, None]); "
    "-(c.T @ np.log(p) + (1 - c).T @ np.log(1 - p)) / N",
    "Z = X @ W; mg.cross_entropy((Z - Z.mean(0)) / np.sqrt(Z.var(0) + 1e-5), Y)",
    "(mg.cross_entropy(X @ W, labels, 'none') * np.linspace(0.5, 2, N)).mean()",
    "mg.cross_entropy((X @ W).reshape(2, 4, 3), labels.reshape(2, 4))",
]


def built(source, named=True):
    """The loss, and the arrays that it was built on. Data is plain NumPy, unless `named`."""
    random = np.random.default_rng(0)
    labels = np.array([0, 2, 1, 1, 0, 2, 2, 1])
    data = {"X": random.normal(size=(8, 4)), "x": random.normal(size=4), "lam": 0.3}
    data |= {"labels": labels, "Y": np.eye(3)[labels], "y": 1.0 * (labels > 0)}
    shapes = {"W": (4, 3), "b": 3, "w": 4, "W1": (4, 5), "b1": 5, "W2": (5, 3)}
    weights = {name: random.normal(size=shape) / 2 for name, shape in shapes.items()}
    scope = {name: mg.constant(x, name) if named else x for name, x in data.items()}
    weights |= {"w0": 0.3, "s": 0.7, "t": 1.9}
    scope |= {name: mg.variable(x, name) for name, x in weights.items()} | {
        "np": np,
        "mg": mg,
        "special": special,
        "N": 8,
    }
    *statements, result = source.split("; ")
    exec("\n".join(statements), scope)
    return eval(result, scope)
