"""Newton's method for logistic regression. The same Hessian gives the standard errors."""

import numpy as np
from sklearn.datasets import load_breast_cancer

import minigraph as mg

data = load_breast_cancer()
columns = [0, 1, 4]
names = ["intercept", *data.feature_names[columns]]
X = np.column_stack([np.ones(len(data.data)), data.data[:, columns]])
malignant = data.target == 0


def minus_log_likelihood(beta):
    """Summed, not averaged: more samples must give a sharper peak."""
    return mg.binary_cross_entropy(X @ beta, malignant, reduction="sum")


value_and_gradient = mg.value_and_grad(minus_log_likelihood)
hessian = mg.hessian(minus_log_likelihood)

# Each step jumps to the bottom of the local parabola. Near the end, the right digits double.
beta = np.zeros(len(names))
print("step  -log likelihood  largest slope")
for step in range(20):
    value, gradient = value_and_gradient(beta)
    print(f"{step:4}{value:17.8f}{abs(gradient).max():15.1e}")
    if abs(gradient).max() < 1e-9:
        break
    beta = beta - np.linalg.solve(hessian(beta), gradient)

# At the optimum, the inverse of the Hessian estimates the covariance of the coefficients.
errors = np.sqrt(np.diag(np.linalg.inv(hessian(beta))))
print(f"\n{'':<16}{'estimate':>10}{'std. error':>12}{'z':>8}")
for name, estimate, error in zip(names, beta, errors, strict=True):
    print(f"{name:<16}{estimate:10.3f}{error:12.3f}{estimate / error:8.2f}")
