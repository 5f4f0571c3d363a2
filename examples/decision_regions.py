"""Softmax regression draws straight borders. One hidden layer of sigmoids lets them bend."""

import numpy as np
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from plotting import BLUE, GREEN, ORANGE, save

from minigraph.models import MLPClassifier, SoftmaxRegression


def spirals(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points on three arms that wind round each other, and the arm of each."""
    arm, radius = np.arange(count) % 3, rng.uniform(0.1, 1, count)
    angle = 2 * np.pi * arm / 3 + 5 * radius + rng.normal(0, 0.22, count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), arm


rng = np.random.default_rng(0)
(X, y), held_out = spirals(450, rng), spirals(1500, rng)
models = {
    "Softmax regression": SoftmaxRegression(),
    "With 32 hidden sigmoids": MLPClassifier(32, "sigmoid", l2=1e-5, random_state=0),
}

colours = np.array([to_rgb(colour) for colour in (BLUE, ORANGE, GREEN)])
side = np.linspace(-1.1, 1.1, 300)
grid = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
figure = Figure((8.4, 4.5))
for axes, (name, model) in zip(figure.subplots(1, 2), models.items(), strict=True):
    title = f"{name}: {model.fit(X, y).score(*held_out):.1%} right"
    print(title, "on new points")
    p = model.predict_proba(grid).reshape(len(side), len(side), 3)
    axes.imshow(0.65 + 0.35 * p @ colours, origin="lower", extent=(-1.1, 1.1, -1.1, 1.1))
    for k in range(3):  # a border lies where a class ties with the best of the others
        lead = p[..., k] - np.delete(p, k, axis=-1).max(axis=-1)
        axes.contour(side, side, lead, levels=[0], colors="white", linewidths=1.5)
    axes.scatter(*X.T, c=y, cmap=ListedColormap(colours), s=16, edgecolors="white", linewidths=0.4)
    axes.set_title(title)
    axes.set_axis_off()
save(figure, "decision_regions")
