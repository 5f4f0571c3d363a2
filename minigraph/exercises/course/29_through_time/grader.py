"""db is checked first: it is the plain sum of every dz, so it shows a fault in the loop itself."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient


def rnn(X, h0, Wx, Wh, b):
    """The forward pass."""
    states = [h0]
    for t in range(len(X)):
        states.append(np.tanh(X[t] @ Wx + states[t] @ Wh + b))
    return np.stack(states[1:])


class Backward:
    """The right backward pass, in parts, so that a mistake can replace one of them."""

    def __init__(self, X, h0, Wx, Wh, b, upstream):
        self.X, self.Wx, self.Wh, self.upstream = X, Wx, Wh, upstream
        self.made = rnn(X, h0, Wx, Wh, b)
        self.given = np.concatenate([[h0], self.made[:-1]])
        self.z = X @ Wx + self.given @ Wh + b

    def dz(self, **changes):
        """Every step's dz. `changes` replaces some of the parts that are named here."""
        parts = {
            "steps": reversed(range(len(self.X))),
            "upstream": self.upstream,
            "slope": 1 - self.made**2,
            "send_back": lambda dz, dh, from_next: dz @ self.Wh.T,
        } | changes
        dz, from_next = np.zeros(self.made.shape), 0
        for t in parts["steps"]:
            dh = parts["upstream"][t] + from_next
            dz[t] = dh * parts["slope"][t]
            from_next = parts["send_back"](dz[t], dh, from_next)
        return dz

    def db(self, **changes):
        """The sum of every dz."""
        return self.dz(**changes).sum(axis=(0, 1))

    def dW(self, inputs):
        """The gradient of a matrix that multiplies these inputs, one for each step."""
        return np.einsum("tbi,tbj->ij", inputs, self.dz())


def wrong(name, message, gives):
    """A wrong gradient, as a function of the right `Backward`."""
    return Mistake(message, lambda *arguments: gives(Backward(*arguments)), of=name)


def only(step, array):
    """An array with zeros at all the other steps."""
    kept = np.zeros(array.shape)
    kept[step] = array[step]
    return kept


ONE_STEP = "Your d{} comes from one step alone. All the steps share {}, so add them up with +=."
MISTAKES = [
    wrong(
        "b",
        "No gradient flows from one step to the one before. Each h is also used by the next step, "
        "so dh is upstream[t] plus the dz @ Wh.T of that step.",
        lambda right: right.db(send_back=lambda dz, dh, from_next: 0),
    ),
    wrong(
        "b",
        "You use only the last step's upstream. Every state is an output: add upstream[t] to dh "
        "at each step.",
        lambda right: right.db(upstream=only(-1, right.upstream)),
    ),
    wrong(
        "b",
        "Your loop runs forward in time. A step needs the gradient from the one after it, "
        "so start at the last.",
        lambda right: right.db(steps=range(len(right.X))),
    ),
    wrong(
        "b",
        "Your loop stops before step 0. range(T - 1, 0, -1) leaves it out: use reversed(range(T)).",
        lambda right: right.db(steps=range(len(right.X) - 1, 0, -1)),
    ),
    wrong(
        "b",
        "You send back dz @ Wh. The forward pass has h @ Wh, so it is dz @ Wh.T. "
        "Wh is square, which is why NumPy did not complain.",
        lambda right: right.db(send_back=lambda dz, dh, from_next: dz @ right.Wh),
    ),
    wrong(
        "b",
        "You send back dh @ Wh.T. The way to the step before leads through tanh: use dz.",
        lambda right: right.db(send_back=lambda dz, dh, from_next: dh @ right.Wh.T),
    ),
    wrong(
        "b",
        "You add up what the steps send back. The dz of a step already holds all the later ones, "
        "so that counts them twice. Here it is =, not +=.",
        lambda right: right.db(send_back=lambda dz, dh, from_next: from_next + dz @ right.Wh.T),
    ),
    wrong(
        "b",
        "You skipped tanh. Its slope stands between dh and dz.",
        lambda right: right.db(slope=np.ones(len(right.X))),
    ),
    wrong(
        "b",
        "You take tanh twice: h is already tanh(z), so the slope is 1 - h**2.",
        lambda right: right.db(slope=1 - np.tanh(right.made) ** 2),
    ),
    wrong(
        "b",
        "The slope of tanh is 1 - h**2, with h its output. You put in its input, z.",
        lambda right: right.db(slope=1 - right.z**2),
    ),
    wrong(
        "b",
        "Your slope of tanh is one step early. It needs the state that this step made, "
        "not the one that it was given.",
        lambda right: right.db(slope=1 - right.given**2),
    ),
    wrong("b", ONE_STEP.format("b", "b"), lambda right: right.dz()[0].sum(axis=0)),
    wrong("Wx", ONE_STEP.format("Wx", "Wx"), lambda right: right.dW(only(0, right.X))),
    wrong("Wh", ONE_STEP.format("Wh", "Wh"), lambda right: right.dW(only(0, right.given))),
    wrong(
        "Wh",
        "Your dWh uses the state that a step made. What Wh multiplies is the state before it.",
        lambda right: right.dW(right.made),
    ),
    wrong(
        "Wh",
        "At step 0 your dWh uses the last state, since index t - 1 is then -1. It needs h0.",
        lambda right: right.dW(np.roll(right.made, 1, axis=0)),
    ),
    wrong(
        "Wh",
        "Your dWh lacks the part of step 0, where Wh multiplies h0.",
        lambda right: right.dW(right.given - only(0, right.given)),
    ),
    wrong(
        "h0",
        "Your dh0 is the gradient of the state after step 0. h0 is one step further back: "
        "it gets the dz @ Wh.T of step 0.",
        lambda right: right.upstream[0] + right.dz()[1] @ right.Wh.T,
    ),
    wrong(
        "X",
        "Your dX is in reverse order. If you append as you go back, reverse the list at the end.",
        lambda right: right.dz()[::-1] @ right.Wx.T,
    ),
]


def sequence(rng, steps, batch, features, hidden, scale=1.0):
    """A random network, and inputs of that scale."""
    return Case(
        "saturated units" if scale > 1 else "",
        extreme=scale > 1,
        X=scale * rng.normal(size=(steps, batch, features)),
        h0=rng.uniform(-1, 1, size=(batch, hidden)),
        Wx=rng.normal(size=(features, hidden)) / features,
        Wh=rng.normal(size=(hidden, hidden)) / hidden**0.5,
        b=rng.normal(size=hidden) / 2,
    )


def grade(rnn_backward):
    """The long sequence catches a loop that goes back only a few steps."""
    rng = np.random.default_rng(29)
    layouts = [(4, 2, 5, 3), (3, 3, 3, 3), (1, 2, 3, 4), (12, 1, 2, 3), (3, 2, 1, 1)]
    cases = [sequence(rng, *layout) for layout in [*layouts, (3, 4, 2, 3, 10)]]
    axes = {"X": ["the number of steps", "the batch size"]}
    of, order = ["X", "h0", "Wx", "Wh", "b"], ["b", "Wx", "Wh", "h0", "X"]
    check_gradient(rnn_backward, rnn, cases, of, MISTAKES, axes=axes, order=order)


def picture():
    """Two steps of one unit, with nothing but the state."""
    h0, Wh = mg.variable(0.5, "h0"), mg.variable(0.8, "Wh")
    h1 = mg.tanh((h0 * Wh).named("z1")).named("h1")
    h2 = mg.tanh((h1 * Wh).named("z2")).named("h2")
    loss = (h1 + h2).named("loss")
    loss.backward()
    return loss
