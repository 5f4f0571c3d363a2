"""Models with scikit-learn's interface, whose gradients all come from the graph.

Read `losses` first: it is all the mathematics. `estimators` has the four models, on the training
and prediction in `base`. Around them, `inputs` checks data, `protocol` keeps scikit-learn's
conventions and `storage` has the model file. `solvers` minimises an objective, and knows no model.

>>> from minigraph.models import LogisticRegression
>>> model = LogisticRegression().fit([[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"])
>>> model.predict([[0.0], [7.0]]).tolist()
['low', 'high']
"""

import sys

from . import estimators
from .estimators import LinearRegression, LogisticRegression, MLPClassifier, SoftmaxRegression, load
from .protocol import ConvergenceWarning, DataConversionWarning, NotFittedError
from .solvers import descent, samples

# A pickle names the module of each class. These are where the releases had them.
_MOVED = {"linear": estimators, "mlp": estimators, "estimator": descent, "descent": descent}
sys.modules.update({f"{__name__}.{old}": new for old, new in _MOVED.items()})
sys.modules[f"{__name__}.samples"] = samples

# fmt: off
__all__ = [
    "ConvergenceWarning", "DataConversionWarning", "LinearRegression", "LogisticRegression",
    "MLPClassifier", "NotFittedError", "SoftmaxRegression", "load",
]
