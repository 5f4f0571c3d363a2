"""A forward function at one point: its graph, its gradients, and whether it has a kink there."""

import warnings
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

import minigraph as mg

from .answer import Case
from .shortcuts import watched

STEP = 1e-9  # the gradients to either side of a kink are compared this far from it
NEAR_ZERO = 1e-3  # an entry that is 0 moves as far as one of this size


class Forward(NamedTuple):
    """A function in plain NumPy, and the names of the arguments whose gradients are wanted."""

    function: Callable[..., Any]
    of: Sequence[str]

    def graph_at(self, case: Case, kinds: str = "fiub") -> mg.Node:
        """The result as a node, after the backward pass. Each wire has the name of its variable.

        Data gets its name if its dtype is of one of these `kinds`. As a node with a name, though,
        a label cannot be the index of a plain array, as in `np.eye(3)[labels]`.
        """
        result, variables = _result_and_locals(self.function, self._leaves(case, kinds))
        for name, value in (variables | {"out" if result.shape else "f": result}).items():
            if isinstance(value, mg.Node) and not value.name:
                value.named(name)
        result.backward(_upstream_for(result))
        return result

    def _leaves(self, case: Case, kinds: str) -> list[Any]:
        leaves = []
        for name, value in case.arguments.items():
            if name in self.of:
                value = mg.variable(value, name)
            elif isinstance(value, (float, np.ndarray)) and np.result_type(value).kind in kinds:
                value = mg.constant(value, name)
            leaves.append(value)
        return leaves

    def vjp_at(self, case: Case) -> tuple[Any, Callable[..., Any]]:
        """As `mg.vjp`, for a function of one dict that holds the wanted arguments."""

        def at(changes: dict[str, Any]) -> Any:
            return self.function(*(case.arguments | changes).values())

        return mg.vjp(at, {name: case[name] for name in self.of})

    def gradients_at(self, case: Case) -> Any:
        """The gradient of each wanted argument, by its name."""
        with warnings.catch_warnings(action="ignore"):  # the caller tests for inf and NaN
            result, pullback = self.vjp_at(case)
            # log(-1) is NaN, but has a finite slope. With the 0 * result, that becomes NaN too.
            (gradients,) = pullback(_upstream_for(result) + 0 * result)
        return gradients

    def moved(self, case: Case, share: float, seed: int = 0) -> Case:
        """A case whose wanted arguments have moved at random, by up to a share of their size."""
        rng, changes = np.random.default_rng(seed), {}
        for name in self.of:
            x = case[name]
            x = x + share * (np.abs(x) + NEAR_ZERO) * rng.uniform(-1, 1, np.shape(x))
            changes[name] = x if x.shape else float(x)
        return case.with_(**changes)

    def is_smooth_at(self, case: Case) -> bool:
        """Whether the gradients are finite, and are the same a tiny step to either side."""
        left, right = (self.gradients_at(self.moved(case, step)) for step in (-STEP, STEP))
        sides = zip(left.values(), right.values(), strict=True)
        return all(np.isfinite(a).all() and np.allclose(a, b, 1e-3, STEP) for a, b in sides)


def _upstream_for(result: Any) -> Any:
    """1 for a loss, and 1, 2, 3... for a layer. All ones would cancel in a softmax."""
    return np.arange(1.0, np.size(result) + 1).reshape(np.shape(result))


def _result_and_locals(function: Any, arguments: list[Any]) -> tuple[mg.Node, dict[str, Any]]:
    """Call a function. Return its result, and its local variables as they were at its end."""
    variables: dict[str, Any] = {}

    def on_event(frame: FrameType, event: str, _: Any) -> None:
        if event == "return" and frame.f_code is function.__code__:
            variables.update(frame.f_locals)

    return watched(on_event, function, *arguments), variables
