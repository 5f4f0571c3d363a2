"""The models' error and warnings. scikit-learn's `except` clauses and filters catch them too."""

import functools
import sys
import warnings
from typing import Any


class NotFittedError(ValueError, AttributeError):
    """A model was used before it was trained."""


class ConvergenceWarning(UserWarning):
    """Training stopped while the objective could still fall."""


class DataConversionWarning(UserWarning):
    """Data came in another shape than the model works with, and was reshaped."""


def for_sklearn(ours: type) -> Any:
    """The class to raise. Only a program that has imported scikit-learn can catch its classes."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return ours if theirs is None else _joined(ours, theirs)


@functools.cache
def _joined(ours: type, theirs: type) -> type:
    members = {"__module__": __name__, "__reduce__": lambda error: (ours, error.args)}
    return type(ours.__name__, (ours, theirs), members)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line, however deep in this package the cause was found."""
    depth = 1
    while sys._getframe(depth).f_globals.get("__package__") == __package__:
        depth += 1
    warnings.warn(message, for_sklearn(category), stacklevel=depth + 1)
