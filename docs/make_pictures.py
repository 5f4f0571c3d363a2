"""Draw every picture in the docs: `python docs/make_pictures.py [FOLDER]`.

The screenshots of the step-through page need Playwright, and `chromium` on PATH.
"""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import minigraph as mg


def neuron() -> mg.Node:
    """The sigmoid neuron, gate by gate."""
    values = {"w0": 2, "x0": -1, "w1": -3, "x1": -2, "w2": -3}
    w0, x0, w1, x1, w2 = (mg.variable(value, name) for name, value in values.items())
    return (1 / (1 + mg.exp(-(w0 * x0 + w1 * x1 + w2)))).named("f")


def logistic() -> mg.Node:
    """Logistic regression on three samples: small tensors show their entries."""
    X = mg.constant([[1, 2], [-1, 0.5], [0, -1.5]], "X")
    w, b = mg.variable([0.5, -1], "w"), mg.variable(0.2, "b")
    return mg.binary_cross_entropy((X @ w + b).named("logits"), [1, 0, 1]).named("loss")


def softmax() -> mg.Node:
    """Softmax regression on a minibatch: large tensors show their range."""
    random = np.random.default_rng(0)
    X = mg.constant(random.random((64, 784)), "X")
    W, b = mg.variable(random.normal(0, 0.05, (784, 10)), "W"), mg.variable(np.zeros(10), "b")
    labels = random.integers(10, size=64)
    return mg.cross_entropy((X @ W + b).named("logits"), labels).named("loss")


def mlp() -> mg.Node:
    """A perceptron with one hidden layer."""
    random = np.random.default_rng(0)
    X = mg.constant(random.normal(size=(32, 4)), "X")
    W1, b1 = mg.variable(random.normal(size=(4, 8)), "W1"), mg.variable(np.zeros(8), "b1")
    W2, b2 = mg.variable(random.normal(size=(8, 3)), "W2"), mg.variable(np.zeros(3), "b2")
    hidden = mg.relu(X @ W1 + b1).named("hidden")
    logits = (hidden @ W2 + b2).named("logits")
    return mg.cross_entropy(logits, random.integers(3, size=32)).named("loss")


def overflow() -> mg.Node:
    """A softmax written as in the textbook, on a logit that is too large for it."""
    e = mg.exp(mg.variable([1.0, 800.0, 3.0], "z"))
    return (-mg.log((e / e.sum())[1])).named("loss")


def recurrence() -> mg.Node:
    """50,000 gates."""
    w, h = mg.variable(0.9, "w"), mg.variable(1.0, "h0")
    for step in range(1, 16_667):
        h = (mg.tanh(w * h) + 0.3).named(f"h{step}")
    return h


def swept(node: mg.Node) -> mg.Node:
    """The node after `backward()`. The overflow's warning is what its picture shows."""
    with warnings.catch_warnings(action="ignore", category=mg.NonFiniteWarning):
        node.backward()
    return node


def save_pictures(folder: Path) -> None:
    """SVG where it is small; a heat map takes less room as PNG."""
    pictures = {
        "neuron.svg": mg.draw(swept(neuron())),
        "logistic.svg": mg.draw(swept(logistic())),
        "overflow.svg": mg.draw(swept(overflow())),
        "huge.svg": mg.draw(swept(recurrence())),
        "softmax.png": mg.draw(swept(softmax())),
        "softmax-opened.png": mg.draw(swept(softmax()), expand=1),
        "mlp.png": mg.draw(swept(mlp())),
    }
    for name, picture in pictures.items():
        if name.endswith(".png"):
            picture.dot.graph_attr["dpi"] = "96"
        picture.save(folder / name)


def save_screenshots(folder: Path) -> None:
    """The page at a backward step, and its quiz in the dark theme."""
    shots = {"page.png": ("light", "step=12"), "quiz.png": ("dark", "step=18&quiz")}
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        address = mg.draw(neuron()).save(Path(scratch, "neuron.html")).as_uri()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, (theme, fragment) in shots.items():
            page = browser.new_page(viewport={"width": 1000, "height": 640})
            page.emulate_media(color_scheme="dark" if theme == "dark" else "light")
            page.goto(f"{address}#{fragment}")
            page.screenshot(path=folder / name)


if __name__ == "__main__":
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "pictures"
    target.mkdir(parents=True, exist_ok=True)
    save_pictures(target)
    save_screenshots(target)
