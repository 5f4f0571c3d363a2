"""Models with scikit-learn's interface, whose gradients all come from the graph.

Read losses.py first. The other files feed its graphs with data, minimise them and store the result.

>>> from minigraph.models import LogisticRegression
>>> model = LogisticRegression().fit([[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"])
>>> model.predict([[0.0], [7.0]]).tolist()
['low', 'high']
"""

import sys

from . import descent, estimators
from .estimators import LinearRegression, LogisticRegression, MLPClassifier, SoftmaxRegression, load
from .protocol import ConvergenceWarning, DataConversionWarning, NotFittedError

# The modules that a model pickled by version 0.1.0 names.
for _name, _module in {"linear": estimators, "mlp": estimators, "estimator": descent}.items():
    sys.modules[f"{__name__}.{_name}"] = _module

__all__ = [
    "ConvergenceWarning",
    "DataConversionWarning",
    "LinearRegression",
    "LogisticRegression",
    "MLPClassifier",
    "NotFittedError",
    "SoftmaxRegression",
    "load",
]
