"""Logistic regression with nothing hidden: a graph typed gate by gate, and gradient descent."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer

import minigraph as mg
from minigraph.models import LogisticRegression

features, labels = load_breast_cancer(return_X_y=True)
features = features[:, :4]  # radius, texture, perimeter and area
features = (features - features.mean(axis=0)) / features.std(axis=0)  # plain descent needs this

X, y = mg.constant(features, name="X"), mg.constant(labels, name="y")
w, b = mg.variable(np.zeros(4), name="w"), mg.variable(0.0, name="b")

# The textbook formulas. They overflow for large z, which mg.binary_cross_entropy does not.
z = (X @ w + b).named("z")
p = mg.reciprocal(mg.exp(z * -1) + 1).named("p")  # four gates: × -1, exp, + 1, 1/x
loss = (-mg.mean(y * mg.log(p) + (1 - y) * mg.log(1 - p))).named("loss")

for step in range(301):
    loss.backward()
    if step % 50 == 0:
        accuracy = np.mean((p.value > 0.5) == labels)
        print(f"step {step:3}: loss {loss:.4f}, accuracy {accuracy:.1%}")
    w.value = w.value - 0.5 * w.grad
    b.value = b.value - 0.5 * b.grad
    loss.forward()  # the same graph, at the new weights

print(f"\n{mg.gradcheck(loss)}")

# The library's model builds another graph for the same function, so the slopes must agree.
model_loss = LogisticRegression(l2=0).loss_graph(features, labels)
model_w, model_b = model_loss.variables()
model_w.value, model_b.value = w.value, b.value
model_loss.forward().backward()
loss.backward()
np.set_printoptions(precision=8, suppress=True, sign=" ", floatmode="fixed")
print("\ngate by gate:      ", np.append(w.grad, b.grad))
print("LogisticRegression:", np.append(model_w.grad, model_b.grad))

Path("output").mkdir(exist_ok=True)
print("\nWrote", mg.draw(loss).save("output/logistic_gate_by_gate.svg"))
