"""Train on all 60,000 Fashion-MNIST images, against scikit-learn, in one run on one thread.

python benchmarks/fashion_mnist.py [FOLDER]

The default folder is where Debian's dataset-fashion-mnist puts the files. It takes a few minutes.
"""

import argparse
import runpy
import tracemalloc
from pathlib import Path

import numpy as np
from convergence import objective, sklearn_classifier, timed_fit
from sklearn.base import clone

from minigraph.models import MLPClassifier, SoftmaxRegression

load = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "fashion.py"))["load"]


def peak_memory(model, X, y):
    """The data and all that a fit allocates, over the data alone. Traced on a short fit."""
    tracemalloc.start()
    timed_fit(clone(model).set_params(max_iter=3), X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return 1 + peak / X.nbytes


def main():
    """Print a line for each model."""
    parser = argparse.ArgumentParser(description="Train on Fashion-MNIST, against scikit-learn.")
    parser.add_argument("folder", nargs="?", type=Path, default="/usr/share/datasets/fashion-mnist")
    folder = parser.parse_args().folder
    (X, y), test = load(folder, "train"), load(folder, "t10k")
    models = {
        "scikit-learn's LogisticRegression": sklearn_classifier(len(X), max_iter=1000),
        "SoftmaxRegression(max_iter=120)": SoftmaxRegression(max_iter=120),
        "SoftmaxRegression()": SoftmaxRegression(),
        "MLPClassifier(max_iter=10)": MLPClassifier(max_iter=10, random_state=0),
        "MLPClassifier()": MLPClassifier(random_state=0),
    }
    print(f"{'model':<35}objective  accuracy  iterations  seconds  time ratio  memory ratio")
    times = []
    for name, model in models.items():
        times.append(timed_fit(model, X, y)[0])
        reached = f"{objective(model, X, y):.5f}" if hasattr(model, "coef_") else ""
        print(
            f"{name:<35}{reached:>9}{model.score(*test):10.1%}{np.max(model.n_iter_):12}"
            f"{times[-1]:9.1f}{times[-1] / times[0]:12.2f}{peak_memory(model, X, y):14.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
