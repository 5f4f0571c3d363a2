"""A stride of 1 first, so that a mistake in the stride is told apart from all the others."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient


def places(count, size, stride):
    """Row i has the places in x of window i."""
    return stride * np.arange(count)[:, None] + np.arange(size)


def conv1d(x, w, stride):
    """The forward pass."""
    return x[places((len(x) - len(w)) // stride + 1, len(w), stride)] @ w


def dw(x, w, stride, upstream):
    """The right dw."""
    return upstream @ x[places(len(upstream), len(w), stride)]


def dx(x, w, stride, upstream, put=np.add.at):
    """The right dx, unless `put` does something else than add each window's part."""
    total = np.zeros(len(x))
    put(total, places(len(upstream), len(w), stride), np.outer(upstream, w))
    return total


def but_last(upstream):
    """What is left of upstream by a loop that stops one window early."""
    return np.append(upstream[:-1], 0)


STOPS_EARLY = (
    "You leave out the last window. There is one for each entry of upstream: "
    "with a stride of 1 that is len(x) - len(w) + 1."
)
NO_STRIDE = "You move the window by 1. Window i starts at i * stride."
MISTAKES = [
    Mistake(
        "Your dw is back to front. w[k] multiplies entry k of each window, with no flip. "
        "np.convolve flips one of its arguments, and np.correlate does not.",
        lambda *arguments: dw(*arguments)[::-1],
        of="w",
    ),
    Mistake(
        "Your dw pairs the first window with the last entry of upstream. "
        "np.convolve flips one of its arguments, and np.correlate does not.",
        lambda x, w, stride, upstream: dw(x, w, stride, upstream[::-1]),
        of="w",
    ),
    Mistake(
        "Your dw comes from the last window alone. Every window uses w, so add them up with +=.",
        lambda x, w, stride, upstream: dw(x, w, stride, upstream - but_last(upstream)),
        of="w",
    ),
    Mistake(
        "Your dw is a mean over the windows. Each use of w adds its whole part: take the sum.",
        lambda x, w, stride, upstream: dw(x, w, stride, upstream) / len(upstream),
        of="w",
    ),
    Mistake(STOPS_EARLY, lambda x, w, s, upstream: dw(x, w, s, but_last(upstream)), of="w"),
    Mistake(NO_STRIDE, lambda x, w, stride, upstream: dw(x, w, 1, upstream), of="w"),
    Mistake(
        "Your dw has too many entries, as if the stride were 1 and upstream slid along x. "
        "w[k] meets x[k], x[k + stride], x[k + 2 * stride] and so on.",
        lambda x, w, stride, upstream: np.correlate(x, upstream),
        of="w",
    ),
    Mistake(
        "Where windows overlap, your dx keeps only the last one's part. Add them up: in a loop "
        "use +=, and with an array of indices use np.add.at, as dx[index] += counts a repeat once.",
        lambda *arguments: dx(*arguments, put=np.put),
        of="x",
    ),
    Mistake(
        "Your dx has the kernel back to front. Entry k of a window gets w[k]. A flip belongs only "
        "where you slide w along upstream, and np.convolve makes that flip by itself.",
        lambda x, w, stride, upstream: dx(x, w[::-1], stride, upstream),
        of="x",
    ),
    Mistake(
        "Your dx lacks its two ends, which are in fewer windows than the middle. "
        'They count too: in np.convolve, that is the mode "full".',
        lambda x, w, stride, upstream: np.convolve(upstream, w, "same"),
        of="x",
    ),
    Mistake(STOPS_EARLY, lambda x, w, s, upstream: dx(x, w, s, but_last(upstream)), of="x"),
    Mistake(NO_STRIDE, lambda x, w, stride, upstream: dx(x, w, 1, upstream), of="x"),
    Mistake(
        "Your dx is right for a stride of 1 only. Window i starts at i * stride, "
        "so put stride - 1 zeros between the entries of upstream before you convolve.",
        lambda x, w, stride, upstream: np.convolve(upstream, w),
        of="x",
    ),
    Mistake(
        "Your dx stops where the last window does. The entries of x after it get a gradient of 0.",
        lambda *arguments: np.trim_zeros(dx(*arguments), "b"),
        of="x",
    ),
]


def signal(rng, length, size, stride, note="", scale=1.0):
    """A random signal of that scale, and a kernel."""
    return Case(note, x=scale * rng.normal(size=length), w=rng.normal(size=size), stride=stride)


def grade(conv1d_backward):
    """Windows that overlap, that touch, and that leave gaps."""
    rng = np.random.default_rng(27)
    layouts = [
        (7, 3, 1),
        (6, 4, 1),
        (9, 3, 2),
        (8, 3, 2, "the last entry of x is in no window"),
        (8, 2, 2),
        (8, 2, 3, "there are gaps between the windows"),
        (4, 4, 1, "there is one window"),
        (5, 1, 1),
        (6, 3, 1, "", 1e6),
    ]
    cases = [signal(rng, *layout) for layout in layouts]
    check_gradient(conv1d_backward, conv1d, cases, ["x", "w"], MISTAKES, order=["w", "x"])


def picture():
    """Weights of 1 and 10, so that each digit of dx shows which of them it came through."""
    x, w = mg.variable([1, 2, 3, 4], "x"), mg.variable([1, 10], "w")
    index = mg.constant(places(3, 2, 1), "index")
    out = (x[index].named("windows") @ w).named("out")
    out.backward(np.ones(3))
    return out
