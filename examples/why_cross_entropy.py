"""Why classifiers train on cross-entropy: it still has a slope where the model is badly wrong."""

import numpy as np
from matplotlib.figure import Figure
from plotting import save
from sklearn.datasets import load_iris

import minigraph as mg


def cross_entropy(logits, labels):
    """The mean of -log(the probability of the true class)."""
    return mg.cross_entropy(logits, labels)


def squared_error(logits, labels):
    """The squared error of the probabilities, summed over classes and averaged over samples."""
    return mg.mse(mg.softmax(logits), mg.one_hot(labels, 3), "sum") / len(labels)


def logits_for(probabilities):
    """One sample's logits, whose softmax is these probabilities."""
    return mg.log([probabilities])


chances = [1, 0.8, 0.7, 0.4, 0.1]
costs = [cross_entropy(logits_for([1 - p, p, 0]), [1]).item() for p in chances]
for p, cost in zip(chances, costs, strict=True):
    print(f"the true class at probability {p:.1f} costs {abs(cost):.2f}")
guesses = [(0.1, 0.8, 0.1), (0.4, 0.4, 0.2)]
errors = [squared_error(logits_for(guess), [1]).item() for guess in guesses]
for guess, error in zip(guesses, errors, strict=True):
    print(f"{guess} against (0, 1, 0) has a squared error of {error:.2f}")

X, y = load_iris(return_X_y=True)
X = np.column_stack([(X - X.mean(axis=0)) / X.std(axis=0), np.ones(len(X))])
centres = np.array([X[y == k].mean(axis=0) for k in range(3)])
wrong_start = 4 * np.roll(centres, 1, axis=0).T  # each class's weights point at another class


def descend(loss):
    """Each of the weights that gradient descent passes through."""
    gradient, path = mg.compile(mg.grad(lambda W: loss(X @ W, y))), [wrong_start]
    for _ in range(1000):
        path.append(path[-1] - 0.5 * gradient(path[-1]))
    return path


figure = Figure((12, 3.6))
shape, slope, training = figure.subplots(1, 3)
leads, curves = np.linspace(-8, 6, 71), {}
print("\nFrom a confidently wrong start on the iris data:")
for name, loss in [("cross-entropy", cross_entropy), ("squared error", squared_error)]:
    # One sample, as its true class's logit moves from far behind the other two to far ahead
    along = mg.value_and_grad(lambda lead, loss=loss: loss(lead * np.array([[0, 1, 0]]), [1]))
    values, slopes = np.transpose([along(lead) for lead in leads])
    shape.plot(leads, values, label=name)
    slope.plot(leads, -slopes)

    path, measure = descend(loss), mg.compile(loss)
    curves[name] = curve = np.array([measure(X @ W, y) for W in path])
    training.semilogx(np.arange(1, len(curve) + 1), curve / curve[0])
    right = [np.mean((X @ path[step]).argmax(axis=1) == y) for step in (0, 100, 1000)]
    print("{}: {:.0%} right, {:.0%} after 100 steps, {:.0%} after 1000".format(name, *right))

wrong_to_right = "the true class's logit, less the others'"
shape.set(title="Squared error levels off: it is not convex", xlabel=wrong_to_right, ylabel="loss")
shape.legend()
slope.set(title="So its slope vanishes where it is most wrong", xlabel=wrong_to_right)
slope.set_ylabel("size of the slope")
training.set(title="And from a wrong start it trains slowly", xlabel="step of gradient descent")
training.set(ylabel="loss, as a share of its start", ylim=(0, 1.05))
training.xaxis.set_major_formatter("{x:g}")
save(figure, "why_cross_entropy")
