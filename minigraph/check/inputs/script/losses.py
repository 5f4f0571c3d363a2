"""The numbers that may be the loss of a pass: those that it computes, and the usual losses."""

import ast
import contextlib
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ....core import Array
from ...record import Call, Site
from ...record.sites import operands_of
from ...values import is_numeric, on_host
from ..model.state import assign
from ..model.step import Step, Values, is_same
from ..model.variables import Variable, scalar, value_key
from .loops import GIVEN

SQUARES = "np.sum(({p} - {y})**2) / 2"
USUAL = (  # for an output p and a target y. Each has p - y in its gradient.
    SQUARES,
    "-np.sum({y} * np.log({p}) + (1 - {y}) * np.log(1 - {p}))",
    "-np.sum({y} * np.log({p}))",
    "np.sum({p} - {y} * np.log({p}))",
)
# Names only break ties: which of two numbers is meant as the loss, and whether it is to fall.
_LOSS = re.compile(rf"(?i:loss|cost|mse|nll|entropy|neg)|^[JL](\b|_)|{GIVEN}")
_GAIN = re.compile(r"(?i)likelihood|log_?lik|\bll\b|elbo")


@dataclass(frozen=True, eq=False)
class Loss:
    """The last value of an operation, or else a usual loss of the two sides of a subtraction."""

    site: Site
    formula: str = ""
    output: int = 0  # which side of the subtraction depends on the weights

    @property
    def text(self) -> str:
        """As it could be given to --loss."""
        if not self.formula:
            return self.site.name
        sides = [
            re.sub(r".*[-+*/@] .*", r"(\g<0>)", ast.unparse(x)) for x in operands_of(self.site.node)
        ]
        return self.formula.format(p=sides[self.output], y=sides[1 - self.output])

    @property
    def is_named(self) -> bool:
        """Whether the user has said that training is about this number."""
        return bool(_LOSS.search(self._words) or _GAIN.search(self._words))

    @property
    def is_called_gain(self) -> bool:
        """Whether its name says that training is to raise it."""
        return self.is_named and not _LOSS.search(self._words)

    @cached_property
    def _words(self) -> str:
        """Its function, and what stands before it, such as a variable or a label."""
        if self.formula:
            return ""
        own = ast.unparse(self.site.node)
        before = ast.unparse(self.site.statement).partition(own)[0].rpartition("\n")[2]
        return before + re.split(r"[(\s]", own)[0] + (GIVEN if is_given(self.site) else "")


class _Done(BaseException):
    """Ends a pass early, once its losses are known."""


def values_of(
    step: Step, losses: Sequence[Loss], values: Values, stop: bool = False
) -> list[Array]:
    """Each loss at some values. With `stop`, the pass ends once all are computed."""
    return step.evaluate(values, partial(computed, step, losses, stop))


def computed(step: Step, losses: Sequence[Loss], stop: bool = False) -> list[Array]:
    """Make the pass, and give each loss. It is NaN if it was not computed."""
    found: dict[Loss, Any] = {}

    def note(site: Site, call: Call, compute: Callable[[], Any]) -> Any:
        if call.func is _plus_usual:
            return compute()
        own = [each for each in losses if each.site is site]
        for loss in (each for each in own if each.formula):
            sides = map(on_host, call.args)
            # As a call at the site, it becomes a part of the record of the forward pass.
            found[loss] = site.call(_plus_usual, *sides, found.get(loss), loss.formula, loss.output)
        result = compute()
        found.update({each: scalar(result) for each in own if not each.formula})
        if stop and len(found) == len(losses):
            step.note_changes(site)
            raise _Done
        return result

    with step.program.watching((each.site for each in losses), note), contextlib.suppress(_Done):
        step.code()
    return [np.array(found.get(each), float) for each in losses]


def run_once(step: Step, losses: Sequence[Loss], points: Sequence[Values]) -> set[Loss]:
    """The losses whose line runs just once in a pass. They are complete then, so it can stop."""
    runs = [step.results([each.site for each in losses], point, id) for point in points]
    return {x for x in losses if all(len(run.get(x.site, ())) == 1 for run in runs)}


def _plus_usual(left: Any, right: Any, total: Any, formula: str, output: int) -> Any:
    p, y = (right, left) if output else (left, right)
    term = eval(formula.format(p="p", y="y"), {"np": np, "p": p, "y": y})
    return term if total is None else total + term


def is_given(site: Site) -> bool:
    """Whether a site computes the value of --loss."""
    match site.node:
        case ast.Call(ast.Lambda(body=ast.Name(name))):
            return bool(name == GIVEN)
    return False


def has_logarithm(site: Site) -> bool:
    """Whether a site takes a logarithm, as a cross-entropy or a likelihood does."""
    return bool(re.search(r"\b(np|numpy|math)\.log(2|1p|addexp)?\(", ast.unparse(site.node)))


def shown_losses(step: Step, points: Sequence[Values]) -> list[Loss]:
    """The single numbers of a pass that depend on the weights, from the first to the last."""
    sites = [site for site in step.program.operations if _is_whole(site) and not is_given(site)]
    first, second = (step.results(sites, point, scalar) for point in points)
    ends = {
        site: np.array([first[site][-1], second[site][-1]], float)
        for site in first
        if site in second
    }
    return [Loss(site) for site, values in ends.items() if np.ptp(values) > 0]


def usual_losses(step: Step, points: Sequence[Values]) -> list[Loss]:
    """The usual losses, for each subtraction of which just one side depends on the weights."""
    sites = {x for x in step.program.operations if x.function in (operator.sub, operator.isub)}
    sites -= set(step.updates.values())
    first, second = (
        step.program.results(sites, partial(step.evaluate, x, step.code), _sizes) for x in points
    )
    losses = []
    for site in filter(second.__contains__, first):
        sizes = np.sum(first[site], axis=0)
        changes = np.abs(sizes - np.sum(second[site], axis=0))
        output = int(np.argmax(changes))
        is_slope = isinstance(operands_of(site.node)[0], ast.Constant)  # as in 1 - p
        if changes.max() > changes.min() == 0 and sizes.all() and not is_slope:
            losses += [Loss(site, formula, output) for formula in USUAL]
    return losses


def effects(
    step: Step, point: Values, losses: Sequence[Loss], weights: Sequence[Variable]
) -> dict[Loss, set[Any]]:
    """For each number, the other numbers and the weights that a change to it reaches."""

    def outcome() -> dict[Any, Array]:
        values = values_of(step, losses, point) + step.now(weights)
        return dict(zip([*losses, *weights], values, strict=True))

    plain, reached = outcome(), {}
    for loss in losses:
        reached[loss] = set(weights)
        with (
            step.state,
            step.program.watching([loss.site], _raised),
            contextlib.suppress(Exception),
        ):
            reached[loss] = {x for x, new in outcome().items() if not is_same(plain[x], new)} - {
                loss
            }
    return reached


def _is_whole(site: Site) -> bool:
    """Parts of an expression are left out: in `-np.sum(x)` the sum is no candidate."""
    match site.parent:
        case ast.BinOp(op=ast.Mod()):  # a format
            return True
        case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.Subscript():
            return False
    return True


def _sizes(call: Call, result: Any) -> list[float]:
    return [np.sum(np.abs(on_host(x)) ** 1.5) if is_numeric(x) else np.nan for x in call.args]


def _raised(site: Site, call: Call, compute: Callable[[], Any]) -> Any:
    """Compute a value of the user's code, and increase it if it is a single number.

    `effects` uses this to see which weights and which other possible losses depend on the number.
    If it is a node of the user's own autodiff engine, change the value inside that node.
    """
    result = compute()
    number = scalar(result)
    if number is None:
        return result
    change = 0.37 * (abs(float(number)) + 1)
    if key := value_key(result):
        assign(result, key, getattr(result, key) + change)
    elif isinstance(site.node, ast.AugAssign):
        result += change  # in place, as in the user's code: this array may also be a weight
    else:
        result = result + change
    return result
