"""A two-layer network with one slip in it. Paste your own script over it."""

import numpy as np

random = np.random.default_rng(0)
X = random.normal(size=(40, 3))
y = np.sin(X[:, :1]) + X[:, 1:2] * X[:, 2:]
W1 = random.normal(size=(3, 8))
W2 = random.normal(size=(8, 1))

for step in range(2000):
    z = X @ W1
    a = np.tanh(z)
    out = a @ W2
    loss = np.mean((out - y) ** 2)

    dout = 2 * (out - y) / len(X)
    dW2 = a.T @ dout
    da = dout @ W2.T
    dz = da * (1 - z**2)
    dW1 = X.T @ dz

    W1 -= 0.01 * dW1
    W2 -= 0.01 * dW2
    if step % 500 == 0:
        print(step, loss)
