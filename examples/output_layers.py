"""Three kinds of target, three outputs, and one gradient at the logits: prediction - target."""

import numpy as np

import minigraph as mg

# For each distribution: its mean as a function of the logits z, minus its log-likelihood
# (up to a constant), and a target drawn from it.
FAMILIES = {
    "Gaussian": (lambda z: z, lambda z, t: mg.mse(z, t, "sum") / 2, [0.5, -1.0, 3.0]),
    "Bernoulli": (mg.sigmoid, lambda z, t: mg.binary_cross_entropy(z, t, "sum"), [1.0, 0.0, 1.0]),
    "categorical": (mg.softmax, lambda z, t: mg.cross_entropy(z, t, "sum"), [0.0, 1.0, 0.0]),
}

np.set_printoptions(precision=3, sign=" ", floatmode="fixed")
rng = np.random.default_rng(0)
x = mg.constant([0.5, -1.5], name="x")
linear = x @ mg.variable(rng.normal(size=(2, 3)))
# A sigmoid layer under the same outputs makes a multilayer perceptron. Nothing above it changes.
hidden = mg.sigmoid(x @ mg.variable(rng.normal(size=(2, 4))))
perceptron = hidden @ mg.variable(rng.normal(size=(4, 3)))

results = {}
for model, z in [("linear model", linear), ("perceptron", perceptron)]:
    print(f"\n{model:<14}{'gradient at the logits':<26}prediction - target")
    for family, (output, loss, target) in FAMILIES.items():
        loss(z, target).backward()
        error = output(z) - target
        results[model, family] = z.value, z.grad
        print(f"{family:<14}{z.grad!s:<26}{error.value}")
