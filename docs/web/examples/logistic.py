"""Logistic regression on three samples."""

import minigraph as mg

X = mg.constant([[1, 2], [-1, 0.5], [0, -1.5]], name="X")
y = mg.constant([1, 0, 1], name="y")
w = mg.variable([0.5, -1], name="w")
b = mg.variable(0.2, name="b")

z = (X @ w + b).named("z")
loss = mg.binary_cross_entropy(z, y).named("L")
loss.backward()

mg.draw(loss, expand=False)
mg.derive(loss)
