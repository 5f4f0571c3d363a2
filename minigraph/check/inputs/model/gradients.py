"""The problem of some weights: their gradient is what the code returns, leaves, or steps along."""

from collections.abc import Sequence
from dataclasses import replace
from types import FunctionType

import numpy as np

from ....core import Array
from ...numeric import examine
from ...problem import Layout, Problem, joined, precision
from ..values import real
from .memory import clear_optimiser, clear_sums
from .named import kept_gradients, returned_gradients
from .step import Read, Step, names_of
from .variables import Variable

TOLERANCE = 1e-4  # training code has small constants for safety, in the loss or in the update
ONE = [np.ones(())]  # the upstream gradient of a loss
_PILED = "The gradients are not reset between passes, so each pass adds to those of the last."


def of_step(step: Step, loss: Read, in_loop: bool = False) -> Problem | None:
    """The problem of the weights that a step trains or gives a gradient, if there are any.

    `in_loop` says that the step is all that happens between one update and the next.
    """
    trained, others = step.weights(loss)
    used = trained + [each for each in others if each not in step.moved]
    named = returned_gradients(step, used) or kept_gradients(step, used)
    # Beside weights that move, a dy is seldom meant for the labels y. But zeros move nothing.
    if trained:
        named = {v: p for v, p in named.items() if v in trained or not real(p.get()).any()}
    if not (weights := [each for each in used if each in named or each in trained]):
        return None
    # A hidden state that starts as zeros would hide all that it multiplies.
    step.fixed = {v: step.base[v] for v in others if v in step.moved and v in step.base}
    piled = clear_sums(step, named.values(), in_loop)
    is_adaptive = not piled and clear_optimiser(step, weights, {*trained, *others})

    def steps() -> list[Array]:
        pairs = zip(map(step.before, weights), step.now(weights), strict=True)
        return [old - (new.item() if new.size == 1 else new) for old, new in pairs]

    def gradients() -> list[Array]:
        return [real(named[each].get()).copy() for each in weights]

    by_step = replace(_problem(step, loss, weights, used, steps), scaled=len(weights))
    if len(named) < len(weights):
        return by_step
    by_name = _problem(step, loss, weights, used, gradients)
    if piled or not trained:
        return replace(by_name, details=(("Cause", _PILED),)) if piled else by_name
    return _chosen(by_name, by_step, in_loop, is_adaptive)


def _chosen(by_name: Problem, by_step: Problem, in_loop: bool, is_adaptive: bool) -> Problem:
    """Named gradients come first, unless the update shows that they are meant in another way."""
    named, steps = (each.vjp(each.point.arrays, ONE) for each in (by_name, by_step))
    is_multiple = False
    if [each.size for each in named] == [each.size for each in steps]:
        if not joined(named).any() or any(cosine < -0.9 for cosine in map(_cosine, named, steps)):
            return by_step  # they have been reset, or a weight goes against them
        is_multiple = _cosine(joined(named), joined(steps)) > 1 - 1e-10
    if is_multiple and not (in_loop and is_adaptive):
        # The loss that a loop shows is often a multiple of the one that it descends.
        return by_step if in_loop else by_name
    is_off = examine(by_name).verdict == "fail"
    return by_step if is_off and (is_multiple or examine(by_step).verdict == "pass") else by_name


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
    data = [(v.name, v.start) for v in step.numbers[:1000] if v.start.ndim and v not in step.moved]
    functions = [thing for _, thing in step.state.found if isinstance(thing, FunctionType)]
    files = frozenset(function.__code__.co_filename for function in functions)
    problem = Problem(f, vjp, point, eps, TOLERANCE, files=files, data=data)
    names = names_of(each for each in used if each not in weights)
    return _unclipped(replace(problem, unchecked=names))


def _unclipped(problem: Problem) -> Problem:
    """Leave out the entries that a clip holds at the largest slope, whatever the weights are."""
    point = problem.point
    first, second = (problem.vjp(point.inputs(point.x * k + k - 1), ONE) for k in (1, 1 + 1e-5))
    a, b = np.abs(joined(first)), np.abs(joined(second))
    clipped = np.isclose(np.minimum(a, b), a.max(), 1e-11, 0) & np.isclose(a, b, 1e-11, 0)
    if a.size != point.x.size or not clipped.any() or np.allclose(a, b, 1e-11, 0):
        return problem

    def pinned(arrays: Sequence[Array], values: Array) -> list[Array]:
        return point.split(np.where(clipped, values, joined(arrays)))

    def vjp(arrays: Sequence[Array], upstreams: Sequence[Array]) -> list[Array]:
        return pinned(problem.vjp(pinned(arrays, point.x), upstreams), 0)

    note = ("Clipped", f"{clipped.sum():,} entries are at a limit, and are not checked.")
    return replace(problem, f=lambda x: problem.f(pinned(x, point.x)), vjp=vjp, details=(note,))


def _cosine(a: Array, b: Array) -> float:
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b)))
