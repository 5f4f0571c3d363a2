"""scikit-learn's conventions, kept without importing it: settings, errors and warnings."""

import functools
import inspect
import math
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

_signature = functools.lru_cache(inspect.signature)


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


@dataclass(eq=False, repr=False, kw_only=True)
class Settings:
    """Settings are stored as they are given, and checked when training starts."""

    l2: float = 1e-4
    solver: str = "lbfgs"
    max_iter: int = 1000
    tol: float = 1e-6
    lr: float | None = None
    momentum: float = 0.0
    batch_size: int | None = 64
    random_state: Any = None
    verbose: bool = False

    def __new__(cls, *args: Any, **settings: Any) -> Self:
        """Catch scikit-learn's names for the penalty before Python calls them unexpected."""
        if hint := _translation(cls, settings):
            raise TypeError(hint)
        return super().__new__(cls)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name.

        Args:
            deep: scikit-learn's. No setting is itself a model, so both values give the same.

        Returns:
            A dict that the constructor takes.
        """
        return {name: getattr(self, name) for name in _arguments(type(self))}

    def set_params(self, **params: Any) -> Self:
        """Change some settings. They are checked when training starts.

        Args:
            **params: New values, by the constructor's names.

        Returns:
            The model.
        """
        known = list(self.get_params())
        if unknown := [name for name in params if name not in known]:
            plain = f"{type(self).__name__} has no setting {unknown[0]!r}, only {known}"
            raise ValueError(_translation(type(self), params) or plain)
        vars(self).update(params)
        return self

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Under scikit-learn's metadata routing, say whether `fit` is to get `sample_weight`.

        Args:
            **aliases: For each argument: True, False, None to refuse it, or the name to route from.

        Returns:
            The model.
        """
        return self._request("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """As `set_fit_request`, for `partial_fit`, which in a classifier also takes `classes`.

        Args:
            **aliases: For each argument: True, False, None to refuse it, or the name to route from.

        Returns:
            The model.
        """
        return self._request("partial_fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """As `set_fit_request`, for `score`.

        Args:
            **aliases: For each argument: True, False, None to refuse it, or the name to route from.

        Returns:
            The model.
        """
        return self._request("score", aliases)

    def get_metadata_routing(self) -> Any:
        """What the `set_..._request` methods have asked for, in scikit-learn's form."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):  # the name under which `clone` copies it
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            for name in [*_arguments(type(self), method)][2:]:
                getattr(request, method).add_request(param=name, alias=None)
        return request

    def _request(self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in (known := getattr(request, method).requests):
                raise TypeError(f"{method} takes no {name!r}, only {list(known)}")
            if alias != "$UNCHANGED$":  # scikit-learn's UNCHANGED
                getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request = request
        return self

    def __repr__(self) -> str:
        defaults = _arguments(type(self))
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = [f"{k}={text}" for k, text in shown.items() if text != repr(defaults[k].default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _check_settings(self) -> None:
        self._one_of("solver", ["lbfgs", "sgd", "adam"])
        self._require("l2", between(self.l2, 0, math.inf), "a number of at least 0")
        self._require("tol", between(self.tol, 0, math.inf), "a number of at least 0")
        self._require("momentum", between(self.momentum, 0, 1), "at least 0 and below 1")
        self._require("max_iter", is_count(self.max_iter), "a whole number of at least 1")
        rate = self.lr is None or (between(self.lr, 0, math.inf) and self.lr > 0)
        self._require("lr", rate, "a learning rate above 0, or None to have it chosen")
        size = self.batch_size is None or is_count(self.batch_size)
        self._require("batch_size", size, "a whole number of at least 1, or None for all rows")
        seed = self.random_state
        seeds = is_count(seed, 0) or isinstance(seed, np.random.Generator | np.random.RandomState)
        self._require("random_state", seeds or seed is None, "a seed, a NumPy generator or None")

    def _warn_of_unused(self, solver: str) -> None:
        unused = {"lbfgs": ["lr", "momentum", "batch_size"], "adam": ["momentum"], "sgd": []}
        for name in unused[solver]:
            if (value := getattr(self, name)) != getattr(type(self), name):
                way_out = "leave it out, or pass solver='sgd'"
                warn(f"{name}={value} has no effect on {solver}: {way_out}", UserWarning)

    def _one_of(self, name: str, choices: Collection[str]) -> None:
        self._require(name, getattr(self, name) in list(choices), f"one of {list(choices)}")

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {wanted}, not {getattr(self, name)!r}")

    def _rng(self, steps_so_far: int = 0) -> np.random.Generator:
        """Random numbers that `random_state` fixes, and that differ for each `partial_fit`."""
        seed = self.random_state
        if isinstance(seed, np.random.Generator | np.random.RandomState):
            seed = int.from_bytes(seed.bytes(16))
        return np.random.default_rng(None if seed is None else [seed, steps_so_far])


def _arguments(kind: type, method: str = "__init__") -> dict[str, inspect.Parameter]:
    _, *after_self = _signature(getattr(kind, method)).parameters.values()
    return {argument.name: argument for argument in after_self}


def _translation(kind: type, settings: dict[str, Any]) -> str | None:
    """How to say with `l2` what one of scikit-learn's settings says."""
    alpha = "l2={0} / n_samples if it is Ridge's, or l2={0} if it is from an SGD estimator"
    if hasattr(kind, "hidden_layer_sizes"):
        alpha = "l2={0} / the rows in scikit-learn's batch: 200 by default, or all under lbfgs"
    for name, advice in [("C", "l2=1 / ({} * n_samples)"), ("alpha", alpha)]:
        if name in settings and name not in _arguments(kind):
            way_out = f"for {name}={settings[name]}, pass {advice.format(settings[name])}"
            return f"{kind.__name__} has no setting {name!r}, as it averages its loss: {way_out}"
    return None


def is_count(value: Any, at_least: int = 1) -> bool:
    """Whether this is a whole number that is large enough."""
    return isinstance(value, Integral) and int(value) >= at_least


def between(value: Any, low: float, high: float) -> bool:
    """Whether this is a number from `low` up to, but not including, `high`."""
    return isinstance(value, Real) and low <= float(value) < high
