"""The problem of some weights: their gradient is what the code returns, leaves, or steps along."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from ....core import Array
from ...numeric import examine
from ...problem import Layout, Problem, joined, precision
from ..arguments import Function
from ..values import real
from .named import kept_gradients, returned_gradients
from .state import Place, places_in
from .step import Read, Step, families_of, names_of
from .variables import Variable, scalar

TOLERANCE = 1e-4  # training code has small constants for safety, in the loss or in the update
ONE = [np.ones(())]  # the upstream gradient of a loss
_PILED = "The gradients are not reset between passes, so each pass adds to those of the last."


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


def of_step(step: Step, loss: Read, in_loop: bool = False) -> Problem | None:
    """The problem of the weights that a step trains or gives a gradient, if there are any.

    `in_loop` says that the step is all that happens between one update and the next.
    """
    trained, others = step.weights(loss)
    used = trained + [each for each in others if each not in step.moved]
    named = returned_gradients(step, used) or kept_gradients(step, used)
    # Beside weights that move, a dy is seldom meant for the labels y. But zeros move nothing.
    still = {v for v, place in named.items() if np.abs(real(place.get())).max() < 1e-12}
    named = {v: place for v, place in named.items() if v in trained or v in still or not trained}
    if not (weights := [each for each in used if each in named or each in trained]):
        return None
    # A hidden state that starts as zeros would hide all that it multiplies.
    step.fixed = {v: step.base[v] for v in others if v in step.moved and v in step.base}
    piled = _clear_sums(step, named.values(), in_loop)
    is_adaptive = not piled and _clear_optimiser(step, weights, {*trained, *others})

    def steps() -> list[Array]:
        pairs = zip(map(step.before, weights), step.now(weights), strict=True)
        return [old - (new.item() if new.size == 1 else new) for old, new in pairs]

    def gradients() -> list[Array]:
        return [real(named[each].get()).copy() for each in weights]

    by_step = replace(_problem(step, loss, weights, used, steps), scaled=len(weights))
    if len(named) < len(weights):
        return by_step
    by_name = _problem(step, loss, weights, used, gradients)
    if piled:
        return replace(by_name, details=(("Cause", _PILED),))
    return _chosen(by_name, by_step, in_loop, is_adaptive) if trained else by_name


def _clear_sums(step: Step, gradients: Collection[Place], in_loop: bool) -> bool:
    """Start from zero the gradients that the step only adds to.

    In a loop nothing else can reset them. Start there as the second pass does, and return True.
    """
    keys = {(id(place.holder), place.key) for place in gradients}
    own = [v for v in step.moved if any((id(p.holder), p.key) in keys for p in v.places)]
    sums = [each for each in own if abs(step.response(each).kept - 1) < 1e-6]
    starts = [end * in_loop for end in step.run({}, sums)]
    step.fixed |= zip(sums, starts, strict=True)
    return bool(joined(starts).any())


def _clear_optimiser(step: Step, weights: list[Variable], used: Collection[Variable]) -> bool:
    """Make the step a multiple of the gradient. Return whether the optimiser is an adaptive one.

    With no velocity, momentum is plain descent. So are Adagrad and Adam, once their sums of
    squares are so large that one more square hardly counts. Those are known by their effect: to
    raise them shortens the step.
    """

    def length_with(family: list[Variable], value: float, at_most: float) -> float:
        """The step's length with a value in a family. If that is allowed, the value stays."""
        values = {each: np.full(each.start.shape, value, float) for each in family}
        with contextlib.suppress(Exception):
            moves = joined(step.run(values, weights)) - joined([each.start for each in weights])
            if 0 < (length := float(np.linalg.norm(moves))) < at_most:
                step.fixed |= values
                return length
        return 0

    others = [each for each in step.moved if each not in used]
    memory = step.influencing(others, lambda values: step.run(values, weights))
    families = families_of(memory)
    for family in families:
        length_with(family, 0, np.inf)
    large = 1e6 * np.abs(joined(step.run({}, memory))).max(initial=0)
    shortest = first = length_with([], 0, np.inf)
    for family in families:
        shortest = length_with(family, large, shortest) or shortest
    return shortest < first


def _chosen(by_name: Problem, by_step: Problem, in_loop: bool, is_adaptive: bool) -> Problem:
    """Named gradients come first, unless the update shows that they are meant in another way."""
    named, steps = (each.vjp(each.point.arrays, ONE) for each in (by_name, by_step))
    is_multiple = False
    if fits := [each.size for each in named] == [each.size for each in steps]:
        if not joined(named).any() or any(cosine < -0.9 for cosine in map(_cosine, named, steps)):
            return by_step  # they have been reset, or a weight goes against them
        is_multiple = _cosine(joined(named), joined(steps)) > 1 - 1e-10
    if is_multiple and not (in_loop and is_adaptive):
        # The loss that a loop shows is often a multiple of the one that it descends.
        ratio = float(np.linalg.norm(joined(steps)) / np.linalg.norm(joined(named)))
        return replace(by_step, named_rate=ratio) if in_loop else by_name
    choices = [by_name, by_step, replace(by_name, scaled=by_step.scaled)][: 2 + in_loop]
    right = (each for each in choices if examine(each).verdict != "fail")
    return next(right, by_step if is_multiple or not fits else by_name)


def _problem(
    step: Step, loss: Read, weights: list[Variable], used: list[Variable], read: Read
) -> Problem:
    """Whether `read` gives the gradient of the loss, after a run."""

    def f(arrays: Sequence[Array]) -> list[Array]:
        return list(step.evaluate(dict(zip(weights, arrays, strict=True)), loss))

    def vjp(arrays: Sequence[Array], upstreams: Sequence[Array]) -> list[Array]:
        step.run(dict(zip(weights, arrays, strict=True)))
        return [upstreams[0] * part for part in read()]

    point = Layout([each.name for each in weights], [each.start for each in weights])
    eps = precision([*f(point.arrays), *point.arrays])
    functions = [thing for _, thing in step.state.found if isinstance(thing, FunctionType)]
    files = frozenset(["<loop>", *(function.__code__.co_filename for function in functions)])
    data = [(each.name, each.start) for each in step.numbers[:1000] if each not in step.moved]
    problem = Problem(f, vjp, point, eps, TOLERANCE, files=files, data=data)
    names = names_of(each for each in used if each not in weights)
    clipped = _clipped(vjp(point.arrays, ONE), point.x.size)
    names += (f"{np.sum(clipped)} clipped entries",) if np.any(clipped) else ()
    return replace(problem, skipped=clipped, unchecked=names)


def _clipped(parts: list[Array], count: int) -> Array:
    """The entries of arrays that are at the largest slope, if that is a round number."""
    sizes = joined([np.abs(part) * (part.size > 1) for part in parts])
    at_limit = np.isclose(sizes, float(f"{sizes.max():.2g}"), 1e-10, 0)
    # With a few whole numbers for data, slopes are round too.
    return at_limit if sizes.size == count and np.any(sizes.round(6) != sizes.round(9)) else False


def _cosine(a: Array, b: Array) -> float:
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b)))
