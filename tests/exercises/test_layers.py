"""Convolution, layer norm, a recurrent network and attention, as students write them."""

import runpy
import textwrap

import numpy as np
import pytest

from minigraph.exercises import check
from minigraph.exercises.catalog import find
from minigraph.exercises.runner.judge import judge


def stub_with(number, body):
    body = textwrap.indent(textwrap.dedent(body), "    ").strip()
    return find(number).stub.decode().replace("raise NotImplementedError", body)


def graded(number, source):
    names = {}
    exec(source, names)
    return judge(find(number), names, lines=False)


CONVOLVE = """
spread = np.zeros(len(x) - len(w) + 1)
spread[::stride] = upstream
dx = np.convolve(spread, w)
dw = np.correlate(x, spread)
return dx, dw
"""
SLIDE = """
dx, dw, K = np.zeros_like(x), np.zeros_like(w), len(w)
for i in range(len(upstream)):
    dw += x[i * stride : i * stride + K] * upstream[i]
    dx[i * stride : i * stride + K] += w * upstream[i]
return dx, dw
"""
SCATTER = """
index = np.arange(len(upstream))[:, None] * stride + np.arange(len(w))
dx, dwindows = np.zeros(x.shape), np.outer(upstream, w)
np.add.at(dx, index, dwindows)
return dx, np.einsum("ik,i->k", x[index], upstream)
"""
CLOSED = """
g, rows = upstream.reshape(-1, len(gamma)), x.reshape(-1, len(gamma))
N, D = rows.shape
inv = 1 / np.sqrt(rows.var(1, keepdims=True) + EPS)
xhat = (rows - rows.mean(1, keepdims=True)) * inv
dxhat = g * gamma
shift, stretch = dxhat.sum(1, keepdims=True), (dxhat * xhat).sum(1, keepdims=True)
dx = inv / D * (D * dxhat - shift - xhat * stretch)
return dx.reshape(x.shape), (g * xhat).sum(0), g.sum(0)
"""
IN_TIME = """
H = rnn(X, h0, Wx, Wh, b)
dX, dWx, dWh, db, carry = [], 0, 0, 0, 0
for t in range(len(X) - 1, -1, -1):
    dh = upstream[t] + carry
    dz = (1 - H[t] * H[t]) * dh
    before = H[t - 1] if t else h0
    dWx += np.dot(X[t].T, dz)
    dWh += np.dot(before.T, dz)
    db += np.sum(dz, 0)
    dX.append(dz.dot(Wx.T))
    carry = dz.dot(Wh.T)
return dX[::-1], carry, dWx, dWh, db
"""
ATTEND = """
root = Q.shape[-1] ** 0.5
S = Q.dot(K.T) / root
P = softmax(np.where(mask, S, -1e9))
dP = upstream @ V.T
dS = P * (dP - (dP * P).sum(-1, keepdims=True))
return dS @ K / root, (Q.T @ dS).T / root, P.T @ upstream
"""
RIGHT = {
    "np.convolve": (27, CONVOLVE),
    "a padded correlation": (
        27,
        CONVOLVE.replace(
            "np.convolve(spread, w)", "np.correlate(np.pad(spread, len(w) - 1), w[::-1])"
        ),
    ),
    "a Fourier transform": (
        27,
        CONVOLVE.replace(
            "np.convolve(spread, w)",
            "np.fft.ifft(np.fft.fft(spread, len(x)) * np.fft.fft(w, len(x))).real",
        ),
    ),
    "slices": (27, SLIDE),
    "convolution in float32": (27, SLIDE.replace("like(x)", "like(x, 'f4')")),
    "np.add.at": (27, SCATTER),
    "the forward pass on unit vectors": (
        27,
        """
        dx = [conv1d(e, w, stride) @ upstream for e in np.eye(len(x))]
        return dx, [conv1d(x, e, stride) @ upstream for e in np.eye(len(w))]
        """,
    ),
    "one line": (28, CLOSED),
    "the mean of squares": (
        28,
        CLOSED.replace(
            "rows.var(1, keepdims=True)", "((rows**2).mean(1) - rows.mean(1) ** 2)[:, None]"
        ),
    ),
    "layer norm in float32": (28, "x, upstream = np.float32(x), np.float32(upstream)" + CLOSED),
    "as in the paper": (
        28,
        """
        total = lambda a: np.sum(a, axis=-1, keepdims=True)
        D, dxhat = x.shape[-1], upstream * gamma
        xc = x - total(x) / D
        var = total(xc * xc) / D
        dvar = total(dxhat * xc * -0.5 * (var + EPS) ** -1.5)
        dmu = total(-dxhat / np.sqrt(var + EPS)) + dvar * total(-2 * xc) / D
        dx = dxhat / np.sqrt(var + EPS) + dvar * 2 * xc / D + dmu / D
        lead = tuple(range(x.ndim - 1))
        return dx, np.sum(upstream * layer_norm(x, 1, 0), lead), upstream.sum(lead)
        """,
    ),
    "a Jacobian for each row": (
        28,
        """
        D, dx, dgamma, dbeta = len(gamma), np.empty_like(x), 0, 0
        for i in np.ndindex(x.shape[:-1]):
            s = np.sqrt(np.var(x[i]) + 1e-5)
            y = (x[i] - np.mean(x[i])) / s
            dx[i] = (np.eye(D) - 1 / D - np.outer(y, y) / D) / s @ (gamma * upstream[i])
            dgamma, dbeta = dgamma + y * upstream[i], dbeta + upstream[i]
        return dx, dgamma, dbeta
        """,
    ),
    "a list of gradients": (29, IN_TIME),
    "a slope from cosh": (
        29,
        IN_TIME.replace(
            "(1 - H[t] * H[t])", "np.cosh(X[t] @ Wx + (H[t - 1] if t else h0) @ Wh + b) ** -2"
        ),
    ),
    "time in float32": (29, "X, h0, Wx, Wh, b = map(np.float32, (X, h0, Wx, Wh, b))" + IN_TIME),
    "back from each output in turn": (
        29,
        """
        H = np.concatenate([h0[None], rnn(X, h0, Wx, Wh, b)])
        dZ, dh0 = np.zeros(upstream.shape), 0
        for end, dh in enumerate(upstream):
            for t in range(end, -1, -1):
                dz = dh * (1 - H[t + 1] ** 2)
                dZ[t], dh = dZ[t] + dz, dz @ Wh.T
            dh0 = dh0 + dh
        dWx, dWh = (np.einsum("tni,tnj->ij", each, dZ) for each in (X, H[:-1]))
        return dZ @ Wx.T, dh0, dWx, dWh, dZ.sum((0, 1))
        """,
    ),
    "a large negative score": (30, ATTEND),
    "a mask that is added": (30, ATTEND.replace("np.where(mask, S, -1e9)", "S - 1e9 * ~mask")),
    "attention in float32": (30, "Q, K, V = map(np.float32, (Q, K, V))" + ATTEND),
    "the sum from the output": (
        30,
        ATTEND.replace("(dP * P)", "(upstream * attention(Q, K, V, mask))"),
    ),
    "the Jacobians of softmax": (
        30,
        ATTEND.replace(
            "P * (dP - (dP * P).sum(-1, keepdims=True))",
            "np.array([(np.diag(p) - np.outer(p, p)) @ g for p, g in zip(P, dP)])",
        ),
    ),
}
WRONG = [
    (27, CONVOLVE, "np.correlate(x, spread)", "np.convolve(x, spread, 'valid')", "last entry"),
    (27, CONVOLVE, "np.correlate(x, spread)", "np.correlate(spread, x)", "dw is back to front"),
    (27, CONVOLVE, "np.correlate(x, spread)", "np.correlate(x, upstream)", "too many entries"),
    (27, CONVOLVE, "(spread, w)", "(spread, w[::-1])", "kernel back to front"),
    (27, CONVOLVE, "(spread, w)", "(spread, w, 'same')", "lacks its two ends"),
    (27, CONVOLVE, "(spread, w)", "(upstream, w)", "for a stride of 1 only"),
    (27, CONVOLVE, "(spread, w)", "(np.trim_zeros(spread), w)", "stops where the last window"),
    (27, SLIDE, "dw +=", "dw =", "last window alone"),
    (27, SLIDE, "] +=", "] =", "Where windows overlap"),
    (27, SLIDE, "dx, dw\n", "dx, dw / len(upstream)", "a mean over the windows"),
    (27, SLIDE, "len(upstream)", "(len(x) - K) // stride", "leave out the last window"),
    (27, SLIDE, "i * stride", "i", "move the window by 1"),
    (27, SLIDE, "dx[i * stride : i * stride", "dx[i : i", "move the window by 1"),
    (27, SCATTER, "np.add.at(dx, index, dwindows)", "dx[index] += dwindows", "np.add.at"),
    (28, CLOSED, "g.sum(0)", "g.sum(1)", "dbeta over the features"),
    (28, CLOSED, "g.sum(0)", "upstream.sum(0)", "dbeta over the batch only"),
    (28, CLOSED, "xhat).sum(0)", "xhat).sum(1)", "dgamma over the features"),
    (28, CLOSED, "(g * xhat)", "(g * rows)", "You use x in dgamma"),
    (28, CLOSED, "(1, keepdims=True)", "(0)", "xhat is that of batch norm"),
    (28, CLOSED, " + EPS", "", "left out EPS"),
    (28, CLOSED, " + EPS)", ") / (1 + EPS / rows.std(1)[:, None])", "add EPS to std"),
    (28, CLOSED, "var(1,", "var(1, ddof=1,", "D - 1"),
    (28, CLOSED, " - shift - xhat * stretch", "", "as constants"),
    (28, CLOSED, " - shift", "", "lacks the path through the mean"),
    (28, CLOSED, " - xhat * stretch", "", "lacks the path through the variance"),
    (28, CLOSED, "/ D * (D", "/ N * (N", "divide by the batch size"),
    (28, CLOSED, "- shift", "- D * shift", "mean is D times too large"),
    (28, CLOSED, "g * gamma", "g", "left gamma out"),
    (28, CLOSED, "dxhat = g * gamma", "dxhat, inv = g, inv * gamma", "gamma after the sums"),
    (28, CLOSED, "dxhat.sum(1, keepdims=True)", "dxhat.sum(1)", "keepdims=True"),
    (29, IN_TIME, " + carry", "", "No gradient flows from one step"),
    (29, IN_TIME, "upstream[t] + carry", "carry if dX else upstream[t]", "only the last step's"),
    (29, IN_TIME, " - 1, -1, -1", "", "runs forward in time"),
    (29, IN_TIME, "-1, -1", "0, -1", "stops before step 0"),
    (29, IN_TIME, "Wh.T", "Wh", "Wh is square"),
    (29, IN_TIME, "carry = dz", "carry = dh", "leads through tanh"),
    (29, IN_TIME, "carry = dz", "carry += dz", "counts them twice"),
    (29, IN_TIME, "(1 - H[t] * H[t]) * ", "", "skipped tanh"),
    (29, IN_TIME, "H[t] * H[t]", "np.tanh(H[t]) ** 2", "tanh twice"),
    (29, IN_TIME, "H[t] * H[t]", "[h0, *H][t] ** 2", "one step early"),
    (29, IN_TIME, "+=", "=", "db comes from one step alone"),
    (29, IN_TIME, "dWh +=", "dWh =", "dWh comes from one step alone"),
    (29, IN_TIME, "before.T", "H[t].T", "the state before it"),
    (29, IN_TIME, " if t else h0", "", "index t - 1 is then -1"),
    (29, IN_TIME, "else h0", "else 0 * h0", "lacks the part of step 0"),
    (29, IN_TIME, "], carry", "], dh", "one step further back"),
    (29, IN_TIME, "[::-1]", "", "reverse order"),
    (29, IN_TIME, "dh = upstream[t] + carry", "dh = upstream[t]; dh += carry", "changed its arg"),
    (29, IN_TIME, "np.sum(dz, 0)", "np.mean(dz, 0)", "2 is the batch size"),
    (30, ATTEND, "(K.T) / root", "(K.T)", "before the softmax"),
    (30, ATTEND, " ** 0.5", "", "its square root"),
    (30, ATTEND, "softmax(np.where(mask, S, -1e9))", "softmax(S.T).T", "down the columns"),
    (30, ATTEND, "P.T", "S.T", "You use S in dV"),
    (30, ATTEND, "np.where(mask, S, -1e9)", "S", "left out the mask"),
    (30, ATTEND, "-1e9", "0", "exp(0) is 1"),
    (30, ATTEND, "np.where(mask, S, -1e9))", "S) * mask", "mask after the softmax"),
    (30, ATTEND, "dS = ", "dS = dP  # ", "skipped the softmax"),
    (30, ATTEND, "dS = ", "dS = dP * P * (1 - P)  # ", "in its own score"),
    (30, ATTEND, "dS = ", "dS = dP * P  # ", "were a constant"),
    (30, ATTEND, "sum(-1,", "sum(0,", "dS runs down the columns"),
    (30, ATTEND, "(dP * P)", "dP", "plain sum of dP"),
    (30, ATTEND, "K / root", "K", "dQ lacks the division"),
    (30, ATTEND, ".T / root", ".T", "dK lacks the division"),
    (30, ATTEND, "K / root", "K * root", "multiply by sqrt(d)"),
    (30, ATTEND, "(Q.T @ dS).T", "Q.T @ dS", "transposed"),
    (30, ATTEND, "(Q.T @ dS).T", "dS @ Q", "Is a transpose (.T) missing"),
]


@pytest.mark.parametrize("style", RIGHT)
def test_a_right_answer_passes(style):
    number, body = RIGHT[style]
    result = graded(number, stub_with(number, body))
    assert result, result


@pytest.mark.parametrize(
    ("number", "body", "old", "new", "words"), WRONG, ids=[row[-1] for row in WRONG]
)
def test_a_typical_mistake_is_explained(number, body, old, new, words):
    assert old in body
    result = graded(number, stub_with(number, body.replace(old, new)))
    assert result.status == "fail"
    assert words in result.message
    assert "finite differences" not in result.message


@pytest.mark.parametrize("number", [27, 28, 29, 30])
def test_finite_differences_are_named(number):
    (name,) = find(number).asks
    names = runpy.run_path(str(find(number).folder / "exercise.py"))
    forward = names[name.removesuffix("_backward")]

    def measured(*arguments):
        *inputs, upstream = arguments
        slopes = {i: 0 * x for i, x in enumerate(inputs) if np.asarray(x).dtype == float}
        for i, slope in slopes.items():
            for entry in np.ndindex(slope.shape):
                step = np.zeros(slope.shape)
                step[entry] = 1e-5
                ends = [
                    forward(*inputs[:i], inputs[i] + h, *inputs[i + 1 :]) for h in (step, -step)
                ]
                slope[entry] = np.sum(upstream * (ends[0] - ends[1])) / 2e-5
        return list(slopes.values())

    assert "finite differences" in check(number, measured).message
