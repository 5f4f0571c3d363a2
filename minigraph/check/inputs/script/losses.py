"""Find the loss of a training loop among what it computes, or suggest one."""

import ast
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ....core import Array
from ...numeric import central
from ...problem import Layout, joined
from ..model.step import Step
from ..model.variables import Variable
from .loops import statement_at

DIRECTIONS = 8  # along which a loss's slopes are held against the step
_SURELY = re.compile(r"(?i:\b(loss|cost|objective|nll))\W*(\[-1\])?$|\b[JL]$")
_CALLED = re.compile(r"(?i)loss|cost|objective|entropy")
_STEP = re.compile(r"(?<![]).])\b[\w.]*(step|train|learn|fit|back)\w*\((?:[^()]|\([^()]*\))*\)")
_LOOKS = re.compile(r"(?i)\*\* 2|square|log|pow|mse|sse|total|running|avg|hist|err\w*(\(| \+=)|^E ")
_EVERY_KTH = re.compile(r"(?s)if [^\n]* % (?!.*(print|else|break)).*( -= | \+= |step|update).*")
_OTHERS = re.compile(r"(?i)\b(d|grad)(?!ata|ist)|\b(val\w*|test|best|prev|old)_|_(val|test)\b")


class Loss(NamedTuple):
    """An expression that is evaluated after a pass, and what must run just before it."""

    text: str
    rank: int = 0  # 0 and 1 are called a loss, and 2 only looks like one
    before: tuple[ast.stmt, ...] = ()


def prepared(node: ast.stmt) -> Any:
    """A statement of a pass that takes the step of every k-th one, and keeps what that returns."""
    source = ast.unparse(node)
    if isinstance(node, ast.If) and _EVERY_KTH.fullmatch(source):
        return ast.copy_location(ast.If(statement_at(node, "1").value, node.body, []), node)
    if isinstance(node, ast.Expr) and (call := _STEP.search(source)):
        kept = f"(result_of_line_{node.lineno} := {call[0]})"
        return statement_at(node, source.replace(call[0], kept, 1))
    return node


def losses_in(body: Sequence[ast.stmt], step: Step) -> list[Loss]:
    """What may be the loss of a pass, in the order in which it is computed."""
    kept = [each for each in step.moved if re.search(r"\.\w*(loss|cost|hist)\w*$", each.name)]
    losses = [Loss(each.name + "[-1]" * isinstance(each.thing, list), 1) for each in kept]
    return losses + [loss for each in body for loss in _losses_of(each, (), 0)]


def _losses_of(statement: ast.stmt, before: tuple[ast.stmt, ...], least: int) -> Iterator[Loss]:
    """Those that a statement assigns, appends or prints. Their rank is at least `least`."""
    if inner := getattr(statement, "body", None):
        if isinstance(statement, ast.If) and not least:  # `if epoch % 100 == 0` may not hold now
            before += tuple(each for each in inner if isinstance(each, ast.Assign))
        is_loop = isinstance(statement, ast.For | ast.While)  # its last value is only a part
        for each in inner:
            yield from _losses_of(each, before, max(least, 2 * is_loop))
        return
    source, nodes = ast.unparse(statement), list(ast.walk(statement))
    texts = [ast.unparse(x) for x in nodes if isinstance(getattr(x, "ctx", None), ast.Store)]
    if isinstance(statement, ast.Expr):
        calls = [ast.unparse(node) for node in nodes if isinstance(node, ast.Call)]
        texts += [x for x in calls[:0:-1] if not _STEP.search(x)]  # that would take another step
        texts += [f"{name}[-1]" for name in re.findall(r"^([\w.]+)\.append\(", source)]
    is_total = isinstance(statement, ast.AugAssign)
    for text in texts:
        name, form = source if is_total else text, text if "(" in text else source
        rank = 0 if _SURELY.search(text) else 1 if _CALLED.search(name) else 2
        looks = "abs(" not in form and any(x.search(form) for x in (_LOOKS, _STEP, _CALLED))
        if (rank < 2 or looks) and not _OTHERS.search(text.partition("(")[0]):
            yield Loss(text, rank if is_total else max(rank, least), before)


def agreement(step: Step, weights: list[Variable], losses: Callable[[], list[Array]]) -> Array:
    """For each of some losses, the cosine between the step and its steepest descent."""
    point = Layout([], [step.base.get(each, each.start) for each in weights])
    pairs = zip(point.arrays, step.run(step.base, weights), strict=True)
    taken = joined([old - new if old.shape == new.shape else 0 * old for old, new in pairs])

    def moved(direction: Array, distance: float) -> Array:
        values = zip(weights, point.split(point.x + distance * direction), strict=True)
        return joined(step.evaluate(step.base | dict(values), losses))

    directions = np.random.default_rng(11).normal(size=(DIRECTIONS, point.x.size))
    slopes = np.array([central(partial(moved, direction), 1e-7) for direction in directions])
    claimed = np.nan_to_num(directions @ taken / np.linalg.norm(directions @ taken))
    return claimed @ slopes / np.linalg.norm(slopes, axis=0)  # NaN for a loss that is constant


def usual_losses(step: Step, weights: list[Variable]) -> Iterator[str]:
    """The usual losses, written for each output and target that the pass may have."""
    others = [each for each in step.numbers if each not in weights][:200]
    first, second = (step.run(values, others) for values in ({}, step.shifted(weights, {})))
    outputs = [v for v, a, b in zip(others, first, second, strict=True) if not np.array_equal(a, b)]
    yield from (f"np.sum({each.name}**2) / 2" for each in outputs)
    for output, target in itertools.product(outputs, (v for v in others if v not in outputs)):
        p, shape, y, labels = output.name, output.start.shape, target.name, target.start
        if labels.shape == shape:
            yield f"np.sum(({p} - {y})**2) / 2"
            yield f"-np.sum({y} * np.log({p}))"
            yield f"-np.sum({y} * np.log({p}) + (1 - {y}) * np.log(1 - {p}))"
        elif labels.shape == shape[:1] and labels.dtype.kind in "iu":
            yield f"-np.sum(np.log({p}[range(len({y})), {y}]))"
