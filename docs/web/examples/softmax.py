"""Softmax regression on a minibatch of 64 samples in 3 classes."""

import numpy as np

import minigraph as mg

random = np.random.default_rng(0)
X = mg.constant(random.normal(size=(64, 4)), name="X")
y = mg.constant(random.integers(3, size=64), name="y")
W = mg.variable(random.normal(size=(4, 3)), name="W")
b = mg.variable(np.zeros(3), name="b")

Z = (X @ W + b).named("Z")
loss = mg.cross_entropy(Z, y).named("L")
loss.backward()

mg.draw(loss, expand=False)
mg.derive(loss)
