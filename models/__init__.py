"""Models with scikit-learn's interface, whose gradients all come from the graph.

>>> from minigraph.models import LogisticRegression
>>> model = LogisticRegression().fit([[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"])
>>> model.predict([[0.0], [7.0]]).tolist()
['low', 'high']
"""

from .errors import ConvergenceWarning, DataConversionWarning, NotFittedError
from .linear import LinearRegression, LogisticRegression, SoftmaxRegression
from .mlp import MLPClassifier
from .storage import load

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
