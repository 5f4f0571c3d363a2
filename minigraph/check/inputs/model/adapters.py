"""The two calls that check weights which are no arguments: with model=, and of a layer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....core import Array
from ...problem import Layout, Problem
from .gradients import ONE, of_step
from .state import Place, places_in
from .step import Step, names_of
from .variables import scalar

Function = Callable[..., Any]


def of_model(f: Function, backward: Function | None, args: Sequence[Any], model: Any) -> Problem:
    """A step, or a loss and its backward pass, with the object that holds their weights."""
    given = list(args)  # a float32 array in it may be replaced

    def run() -> Any:
        rest = _loss_and_rest(f(*given))[1]
        return backward(*given) if backward else rest

    names = model if isinstance(model, dict) and "__name__" in model else {"model": model}
    step = Step(places_in({"args": given, "code": (f, backward)}), run, places_in(names))
    if problem := of_step(step, lambda: [_loss_and_rest(f(*given))[0]]):
        return problem
    raise ValueError(
        "found no gradient for the floats in the model that the loss depends on. The code must "
        "return the gradients, leave them beside the weights (as self.dW or .grad), or take a "
        "step. If another function does that, call gradcheck(loss, *args, model=net, backward=it)"
    )


def with_weights(layer: Problem, roots: Sequence[Place]) -> Problem:
    """A layer's problem, with the weights that it keeps and gives a gradient as well."""
    inputs, count = layer.point.inputs(layer.point.x), len(layer.point.arrays)
    upstreams = [np.random.default_rng(7).normal(size=output.shape) for output in layer.f(inputs)]
    parts: list[Array] = []

    def run() -> None:
        parts[:] = layer.vjp(inputs, upstreams)

    if not (own := of_step(step := Step(roots, run), loss := lambda: layer.f(inputs))):
        return replace(layer, unchecked=layer.unchecked + names_of(step.weights(loss)[1]))

    def f(arrays: Sequence[Array]) -> list[Array]:
        inputs[:] = arrays[:count]
        return own.f(arrays[count:])

    def vjp(arrays: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        inputs[:], upstreams[:] = arrays[:count], given
        of_weights = own.vjp(arrays[count:], ONE)
        return parts + of_weights

    point = Layout(layer.point.names + own.point.names, layer.point.arrays + own.point.arrays)
    both = replace(layer, f=f, vjp=vjp, point=point, unchecked=layer.unchecked + own.unchecked)
    return replace(both, scaled=own.scaled, narrow_vjp=None)


def _loss_and_rest(result: Any) -> tuple[Array, Any]:
    """The first single number in what a step returns, and the rest."""
    if isinstance(result, dict):
        result = result.get("loss", result.get("cost")), result
    parts = list(result) if isinstance(result, tuple | list) else [result]
    for i, part in enumerate(parts):
        if (loss := scalar(part)) is not None:
            del parts[i]
            return loss, parts[0] if len(parts) == 1 else parts
    raise TypeError(f"with model=, f must return its loss as one number, not {result!r:.60}")
