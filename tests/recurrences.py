"""Loops as people write them, for any library that has a scan. Each takes one vector."""

import numpy as np

from minigraph.core.containers import leaves, rebuild

random = np.random.default_rng(0)
SERIES, ROWS = random.normal(size=7), random.normal(size=(5, 2))
TOKENS = np.array([2, 0, 1, 1, 2])
POINT = np.array([0.3, 0.2, 0.5, -0.4, 0.6, 0.1])


def written_out(f, init, xs=None, length=None, reverse=False):
    """What scan means."""
    carry, ys = init, {}
    for t in range(length or len(leaves(xs)[0]))[:: -1 if reverse else 1]:
        carry, ys[t] = f(carry, rebuild(xs, [x[t] for x in leaves(xs)]))
    columns = zip(*(leaves(ys[t]) for t in sorted(ys)), strict=True)
    return carry, rebuild(ys[0], map(np.stack, columns))


def volatility(xp, scan, p):
    def step(s, r):
        return p[0] + p[1] * r**2 + p[2] * s, xp.log(s) + r**2 / s

    return scan(step, p[4], SERIES)


def smoothing(xp, scan, p):
    def step(state, y):
        level = p[0] * y + (1 - p[0]) * (state["level"] + state["trend"])
        trend = p[1] * (level - state["level"]) + (1 - p[1]) * state["trend"]
        return {"trend": trend, "level": level}, {"fit": level, "none": None}

    last, ys = scan(step, {"level": 0.0, "trend": p[2]}, SERIES * p[3], reverse=True)
    return last["trend"], ys["fit"]


def recurrent_net(xp, scan, p):
    W = p[:4].reshape(2, 2)

    def step(h, x):
        h = xp.tanh(W @ h + x * p[4:])
        return h, (h, h @ p[:2])

    return scan(step, np.zeros(2), ROWS)[1]


def filtering(xp, scan, p):
    A, unit = p[:4].reshape(2, 2), np.eye(2)

    def step(state, y):
        mean, P = A @ state[0], A @ state[1] @ A.T + p[4] * unit
        gain = xp.linalg.solve(P + unit, P).T
        return (mean + gain @ (y - mean), P - gain @ P), xp.linalg.slogdet(P + unit)[1]

    last, ys = scan(step, (p[4:], unit), ROWS)
    return *last, ys


def pendulum(xp, scan, p):
    def step(state, _):
        angle, speed = state
        speed = speed - 0.1 * (xp.sin(angle) + p[2] * speed * xp.abs(speed))
        return xp.stack([angle + 0.1 * speed, speed]), state

    return scan(step, p[:2], None, length=6)


def counted(xp, scan, p):
    table = p.reshape(3, 2)

    def step(state, token):
        count, h = state
        h = xp.sin(h + xp.take(table, token, 0)) * xp.take(p, count % 6) / (count + 1)
        return (count + 1, h), (xp.argmax(h), h[0] > 0, token)

    last, ys = scan(step, (0, p[:2]), TOKENS)
    return *last, *ys


def greedy(xp, scan, p):
    table = p.reshape(3, 2)

    def step(state, _):
        h = xp.cos(3 * state[1] + xp.take(table, state[0], 0))
        return (xp.argmax(table @ h), h), h.sum()

    last, ys = scan(step, (np.int64(1), p[:2]), None, length=5)
    return *last, ys


def nested(xp, scan, p):
    def outer(a, row):
        b, ys = scan(lambda b, x: (xp.sin(b * p[0] + a * x), b * p[1]), a, row * p[2], reverse=True)
        return b + p[3], ys

    return scan(outer, p[5], ROWS)


def shifting(xp, scan, p):
    def step(state, x):
        a, b, c, _ = state
        return (b, c, x * a + p[3], p[4]), (a, 1.5, p[:2])

    last, ys = scan(step, (p[0], 1.0, p[1], 0.0), SERIES)
    return *last, *ys


def no_carry(xp, scan, p):
    xs = SERIES[:5], ROWS * p[2]
    return scan(lambda _, x: (None, xp.exp(x[0] * p[:2]) * x[1]), None, xs)[1:]


def spiking(xp, scan, p):
    def step(v, x):
        fires = v > 0.2
        return xp.where(fires, p[3], xp.maximum(v * p[0] + x, -0.5) ** 2), fires * p[1]

    return scan(step, p[2], SERIES)


LOOPS = [volatility, smoothing, recurrent_net, filtering, pendulum, counted, greedy, nested]
LOOPS += [shifting, no_carry, spiking]


def flat(loop, xp, scan):
    """All of a loop's results as one vector."""
    return lambda p: xp.concatenate([xp.ravel(1.0 * x) for x in loop(xp, scan, p)])


def loss(loop, xp, scan):
    return lambda p: xp.sum(xp.sin(flat(loop, xp, scan)(p)))
