"""How near the optimum a default fit ends on raw data, in minigraph and in scikit-learn.

python benchmarks/convergence.py

Both get the same objective. The optimum is that of scikit-learn's Newton solver, run to 1e-12.
"""

import time
import warnings

import numpy as np
from scipy.special import logsumexp
from sklearn import datasets, linear_model
from threadpoolctl import threadpool_limits

from minigraph.models import LogisticRegression, SoftmaxRegression

L2 = 1e-4


def objective(model, X, y):
    """The mean cross-entropy plus the penalty, in float64, from a model's weights alone."""
    W = model.coef_.astype(np.float64)
    blocks = [X[start : start + 1000] @ W.T for start in range(0, len(y), 1000)]
    scores = np.concatenate(blocks) + model.intercept_
    if len(W) == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    return np.mean(logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]) + L2 / 2 * np.sum(W**2)


def sklearn_classifier(rows, **settings):
    """scikit-learn's model with the same objective. Its penalty is `alpha` from 1.10 on."""
    model, alpha = linear_model.LogisticRegression(**settings), L2 * rows
    penalty = {"alpha": alpha} if "alpha" in model.get_params() else {"C": 1 / alpha}
    return model.set_params(**penalty)


def timed_fit(model, X, y):
    """The CPU seconds of a fit on one thread, and whether it warned."""
    with threadpool_limits(1), warnings.catch_warnings(record=True, action="always") as caught:
        start = time.process_time()
        model.fit(X, y)
        return time.process_time() - start, bool(caught)


def main():
    """Print a line for each data set and library."""
    print("data           library       above the optimum  iterations      ms  time ratio  warns")
    for name in ("breast_cancer", "wine", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        newton = sklearn_classifier(len(X), solver="newton-cholesky", tol=1e-12)
        best = objective(newton.fit(X, y), X, y)
        models = {
            "scikit-learn": sklearn_classifier(len(X)),
            "minigraph": (LogisticRegression if y.max() == 1 else SoftmaxRegression)(l2=L2),
        }
        runs = {key: min(timed_fit(m, X, y) for _ in range(5)) for key, m in models.items()}
        for library, (seconds, warned) in runs.items():
            model, ratio = models[library], seconds / runs["scikit-learn"][0]
            print(
                f"{name:<15}{library:<14}{objective(model, X, y) / best - 1:17.5%}"
                f"{np.max(model.n_iter_):12}{1000 * seconds:8.1f}{ratio:12.2f}  {warned}"
            )


if __name__ == "__main__":
    main()
