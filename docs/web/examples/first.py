"""Build a graph, and look at it in three ways."""

import minigraph as mg

w = mg.variable(2.0, name="w")
x = mg.constant(-1.0, name="x")
b = mg.variable(3.0, name="b")
loss = ((mg.sigmoid(w * x + b) - 1) ** 2).named("L")

loss.backward()
print("dL/dw =", w.grad)

mg.draw(loss)
mg.derive(loss)
mg.explain(loss)
