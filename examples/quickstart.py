"""minigraph in a few seconds: differentiate a neuron, then train, check and draw two models."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split

import minigraph as mg
from minigraph.models import LogisticRegression, SoftmaxRegression

print("A sigmoid neuron: f = 1 / (1 + exp(-(w0 x0 + w1 x1 + w2)))\n")
w0, x0 = mg.variable(2.0, name="w0"), mg.variable(-1.0, name="x0")
w1, x1 = mg.variable(-3.0, name="w1"), mg.variable(-2.0, name="x1")
w2 = mg.variable(-3.0, name="w2")
z = (w0 * x0 + w1 * x1 + w2).named("z")
f = (1 / (1 + mg.exp(-z))).named("f")
f.backward()
print("        value  gradient")
for node in (w0, x0, w1, x1, w2, z, f):
    print(f"  {node.name:<3}{node.value:8.3f}{node.grad:10.3f}")


def train_and_check(model, X, y):
    """Fit on three quarters of the raw rows, and return the loss graph of the rest."""
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    model.fit(X, y)
    print(f"  accuracy on {len(y_test)} held-out rows: {model.score(X_test, y_test):.1%}")
    # On the training rows the gradient is now 0, so the held-out ones make a sharper check.
    loss = model.loss_graph(X_test, y_test)
    loss.backward()
    print(f"  gradient check of its loss graph: {mg.gradcheck(loss).verdict}")
    return loss


print("\nLogistic regression on the Wisconsin breast-cancer data")
logistic = train_and_check(LogisticRegression(), *load_breast_cancer(return_X_y=True))
print("\nSoftmax regression on 8x8 digits")
softmax = train_and_check(SoftmaxRegression(l2=0.01), *load_digits(return_X_y=True))

print()
Path("output").mkdir(exist_ok=True)
for name, graph in [("neuron", f), ("logistic", logistic), ("softmax", softmax)]:
    print("Wrote", mg.draw(graph).save(f"output/{name}.svg"))
print("Wrote", mg.draw(f).save("output/neuron.html"), "(step through the chain rule in a browser)")
