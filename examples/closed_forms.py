"""Softmax regression's gradients, derived on paper, against those that the graph finds."""

import numpy as np
from sklearn.datasets import load_digits

import minigraph as mg

pixels, labels = load_digits(return_X_y=True)
X, Y, N = pixels / 16, mg.one_hot(labels, 10).value, len(labels)
W = np.random.default_rng(0).normal(0, 0.1, (64, 10))


def cross_entropy(W):
    """The mean of -log(the probability of the true class)."""
    return mg.cross_entropy(X @ W, Y)


def squared_error(W):
    """The squared error of the probabilities, summed over classes and averaged over samples."""
    return mg.mse(mg.softmax(X @ W), Y, "sum") / N


P = mg.softmax(X @ W).value
# diag(p) - p pᵀ is the Jacobian of softmax. Cross-entropy's log cancels it, and a square does not.
D = np.array([2 * (np.diag(p) - np.outer(p, p)) @ (p - y) for p, y in zip(P, Y, strict=True)])
on_paper = {cross_entropy: X.T @ (P - Y) / N, squared_error: X.T @ D / N}
for loss, gradient in on_paper.items():
    gap = abs(mg.grad(loss)(W) - gradient).max()
    print(f"{loss.__name__}: the graph and the formula differ by at most {gap:.0e}")

print("\nGradient descent is W -= rate × gradient:")
step, trained, curve = mg.compile(mg.value_and_grad(cross_entropy)), W.copy(), []
for _ in range(201):
    value, gradient = step(trained)
    trained -= 1.0 * gradient
    curve.append(value)
for i in range(0, 201, 50):
    print(f"step {i:3}: cross-entropy {curve[i]:.4f}")
print(f"{np.mean((X @ trained).argmax(axis=1) == labels):.1%} of these digits are now read right")
