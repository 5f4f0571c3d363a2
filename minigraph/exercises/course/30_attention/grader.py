"""No key is hidden at first, so that a mistake in the mask is told apart from all the others."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient


def attention(Q, K, V, mask):
    """The forward pass."""
    return mg.softmax(np.where(mask, Q @ K.T / np.sqrt(K.shape[1]), -np.inf)) @ V


def softmax(S, mask=True, axis=1):
    """The weights."""
    S = np.where(mask, S, -np.inf)
    return np.exp(S - np.logaddexp.reduce(S, axis=axis, keepdims=True))


def through_softmax(P, dP, axis=1):
    """The right dS."""
    return P * (dP - np.sum(dP * P, axis=axis, keepdims=True))


def wrong_P(message, weights):
    """A dV from a wrong P, as a function of S, the mask and sqrt(d)."""

    def dV(Q, K, V, mask, upstream):
        root = np.sqrt(K.shape[1])
        return weights(Q @ K.T / root, mask, root).T @ upstream

    return Mistake(message, dV, of="V")


def wrong_dS(message, dS, name="Q"):
    """A dQ or a dK from a wrong dS, as a function of P, dP and sqrt(d)."""

    def gradient(Q, K, V, mask, upstream):
        root = np.sqrt(K.shape[1])
        wrong = dS(softmax(Q @ K.T / root, mask), upstream @ V.T, root) / root
        return wrong @ K if name == "Q" else wrong.T @ Q

    return Mistake(message, gradient, of=name)


UNSCALED = "Your d{} lacks the division by sqrt(d). It is a gate too, and divides the gradient."
MISTAKES = [
    wrong_P(
        "Your P is not that of the forward pass: divide the scores by sqrt(d) before the softmax.",
        lambda S, mask, root: softmax(S * root, mask),
    ),
    wrong_P(
        "You divide the scores by d. The forward pass divides by its square root.",
        lambda S, mask, root: softmax(S / root, mask),
    ),
    wrong_P(
        "Your softmax runs down the columns. The weights of each query, a row, must add up to 1.",
        lambda S, mask, root: softmax(S, mask, axis=0),
    ),
    wrong_P("You use S in dV. What multiplies V is P, the softmax of S.", lambda S, mask, root: S),
    wrong_P(
        "You left out the mask. A hidden key has a weight of 0, in the backward pass too.",
        lambda S, mask, root: softmax(S),
    ),
    wrong_P(
        "You set the hidden scores to 0, but exp(0) is 1, so they still get a weight. Use -np.inf.",
        lambda S, mask, root: softmax(S * mask),
    ),
    wrong_P(
        "You mask after the softmax, so the rows of P no longer add up to 1. Mask the scores.",
        lambda S, mask, root: softmax(S) * mask,
    ),
    wrong_dS("You skipped the softmax. It stands between dP and dS.", lambda P, dP, root: dP),
    wrong_dS(
        "P * (1 - P) is only the slope of each weight in its own score. A score moves all the "
        "weights in its row: dS = P * (dP - the row's sum of dP * P).",
        lambda P, dP, root: P * (1 - P) * dP,
    ),
    wrong_dS(
        "Your dS is P * dP, as if the sum that softmax divides by were a constant. "
        "Subtract each row's sum of dP * P from dP first.",
        lambda P, dP, root: P * dP,
    ),
    wrong_dS(
        "The sum in your dS runs down the columns. Softmax works on each row: use axis=1.",
        lambda P, dP, root: through_softmax(P, dP, axis=0),
    ),
    wrong_dS(
        "The sum in your dS runs over everything. Each row has its own softmax: use axis=1.",
        lambda P, dP, root: through_softmax(P, dP, axis=None),
    ),
    wrong_dS(
        "You subtract the plain sum of dP. Each entry counts by its weight: sum dP * P.",
        lambda P, dP, root: P * (dP - dP.sum(axis=1, keepdims=True)),
    ),
    *(
        wrong_dS(UNSCALED.format(name), lambda P, dP, root: through_softmax(P, dP) * root, name)
        for name in "QK"
    ),
    wrong_dS(
        "You multiply by sqrt(d) on the way back. The slope of a division by it is 1 / sqrt(d).",
        lambda P, dP, root: through_softmax(P, dP) * root**2,
    ),
]


def tokens(rng, mask, d, features, note="", shift=0.0):
    """Random queries, keys and values. `shift` raises all the scores, and keeps them close."""
    queries, keys = mask.shape
    Q, K = rng.normal(size=(queries, d)), rng.normal(size=(keys, d))
    if shift:  # in quarters, so that even float32 holds such scores exactly
        Q, K = np.round(4 * Q) / 4, np.round(4 * K) / 4
        Q[:, 0] = K[:, 0] = shift
    return Case(note, extreme=bool(shift), Q=Q, K=K, V=rng.normal(size=(keys, features)), mask=mask)


def grade(attention_backward):
    """Compare with the gradient of the same forward pass."""
    rng = np.random.default_rng(30)
    padded = np.tile([True, True, False, True, False], (2, 1))
    cases = [
        tokens(rng, np.ones((3, 5), bool), 7, 2),
        tokens(rng, np.ones((4, 4), bool), 4, 4),
        tokens(rng, np.tri(4, dtype=bool), 3, 2, "each query sees the keys up to its own"),
        tokens(rng, padded, 2, 3, "two keys are hidden from every query"),
        tokens(rng, np.ones((1, 3), bool), 1, 1),
        tokens(rng, np.ones((2, 3), bool), 4, 2, "scores near 800, where exp overflows", shift=40),
    ]
    axes = {"Q": ["the number of queries", "d"], "K": ["the number of keys"]}
    of, order = ["Q", "K", "V"], ["V", "Q", "K"]
    check_gradient(attention_backward, attention, cases, of, MISTAKES, axes=axes, order=order)


def picture():
    """3 queries and 5 keys of length 4, and values with 2 features."""
    rng = np.random.default_rng(0)
    shapes = {"Q": (3, 4), "K": (5, 4), "V": (5, 2)}
    Q, K, V = (mg.variable(rng.normal(size=shape), name) for name, shape in shapes.items())
    P = mg.softmax((Q @ K.T / 2).named("S")).named("P")
    out = (P @ V).named("out")
    out.backward(np.ones((3, 2)))
    return out
