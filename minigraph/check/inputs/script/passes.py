"""One pass of a loop as a step: what it trains, and what its loss is."""

import ast
import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from ....core import Array
from ...problem import Problem, joined
from ..model.gradients import of_step
from ..model.state import State, variables_of
from ..model.step import Read, Step, names_of
from ..model.variables import Variable, scalar, variables_in
from .loops import Loop, statement_at
from .losses import Loss, agreement, losses_in, prepared, usual_losses

AGREES = 0.9999  # the cosine at which a step is taken to descend a loss
_OUTPUT = re.compile(r"(?s)(if |with |(?=[\w.]+\()).*\b(print|plt|sleep|save\w*|dump)\b")


class ScriptError(ValueError):
    """A script cannot be checked as it stands. The message says what is missing."""


class Pass:
    """The pass that a loop is about to make. `state` is the one before it."""

    def __init__(self, loop: Loop, scope: FunctionType, given: str | None) -> None:
        self.loop, self.scope, self.given = loop, scope, given
        self.statements = list(map(prepared, loop.body))
        self.body = loop.function(self.statements, scope)
        # A weight is named after what holds it for good, and not after a loop's variable.
        self.roots = [replace(x, depth=6 * loop.assigns(x.name)) for x in variables_of(self.body)]
        self.state = State(self.roots)

    def moved(self) -> list[Variable]:
        """Run it once, and give the variables that it changes."""
        variables = variables_in(self.state.found).values()
        self.body()
        return [v for v in variables if not np.array_equal(v.start, v.read(unless=v.start))]

    def study(self) -> "Pass":
        """Find its `loss` and its `weights`. With no loss, those are what feeds back on itself."""
        self.step = step = Step(self.roots, lambda: (self.body(), None)[1])
        step.moved = {each: None for each in step.moved if not self.loop.is_sample(each.name)}
        lasting = step.influencing(step.moved, lambda values: step.run(values, step.moved))
        self.feedback = [each for each in lasting if step.response(each).feeds_back]
        self.weights = self.feedback or lasting or list(step.moved)
        self.loss = Loss(self.given) if self.given else self._own_loss()
        trained = step.weights(self._after_pass([self.loss]))[0] if self.loss else []
        self.weights, self.loss = (trained, self.loss) if trained else (self.feedback, None)
        # An LSTM's cell changes as little as a weight does, but it starts as zeros.
        self.is_plain = any(step.response(v).lasts and v.start.any() for v in self.feedback)
        self.size = sum(each.start.size for each in self.weights)
        return self

    def problem(self) -> Problem:
        """Whether the pass descends its loss."""
        if not (self.loss and (problem := of_step(self.step, self._shortened(self.loss), True))):
            raise ScriptError(self._lacks_loss())
        found = {"Loop": f"{self.loop}\n", "Loss": f"{self.loss.text}\n"}  # code is not wrapped
        found["Weights"] = ", ".join(names_of(self.weights))
        return replace(problem, details=(*found.items(), *problem.details))

    def _function(self, loss: Loss) -> Callable[[], Any]:
        result = statement_at(self.loop.node, f"return ({loss.text}\n)")
        self.scope.__globals__.setdefault("np", np)
        return self.loop.function([*loss.before, result], self.scope)

    def _after_pass(self, losses: Sequence[Loss], body: Any = None) -> Read:
        """A function that makes the pass and gives each loss, or NaN where that is no number."""
        functions = [self._function(loss) for loss in losses]

        def values() -> list[Array]:
            (body or self.body)()
            found = [np.array(np.nan)] * len(functions)
            for i, function in enumerate(functions):
                with contextlib.suppress(Exception):
                    found[i] = np.array(float(scalar(function())))
            return found

        return values

    def _cosines(self, losses: list[Loss]) -> dict[Loss, float]:
        """How well the step descends each of some losses, for those that have a slope."""
        self.step.held = [v for v in self.weights if v.start.size > 1 or v in self.feedback]
        cosines = agreement(self.step, self.weights, self._after_pass(losses)) if losses else ()
        return {x: cosine for x, cosine in zip(losses, cosines, strict=True) if np.isfinite(cosine)}

    def _own_loss(self) -> Loss | None:
        """The last that is surely called a loss, unless the step descends a later one."""
        cosines = self._cosines(losses_in(self.statements, self.step)) if self.weights else {}
        if not (losses := list(cosines)):
            return None
        best = min(reversed(losses), key=lambda loss: loss.rank)
        best = next((x for x in losses[losses.index(best) :] if cosines[x] > AGREES), best)
        # What is not called a loss may only be shown, while the step descends something else.
        is_shown = best.rank == 2 and cosines[best] <= AGREES < self._suggestion()[1]
        return None if is_shown else best

    def _suggestion(self) -> tuple[Loss, float]:
        cosines = self._cosines(list(map(Loss, usual_losses(self.step, self.weights))))
        cosines[Loss("np.sum((output - y)**2) / 2")] = 0.3
        return max(cosines.items(), key=lambda item: round(item[1], 6))

    def _lacks_loss(self) -> str:
        what = "--loss is no number that depends on its weights" if self.given else "it has no loss"
        try:
            self.step.evaluate({}, lambda: (self.body(), self._function(Loss(self.given or "0"))()))
        except Exception as error:
            what = f"--loss raises {type(error).__name__}: {error}"
        loss, cosine = self._suggestion()
        return (
            f"the training loop is at {self.loop}\nBut {what}. Give the loss of one pass, in the "
            f"loop's own variables. {'Its step descends' if cosine > AGREES else 'For example'}:\n"
            f'    --loss "{loss.text}"'
        )

    def _shortened(self, loss: Loss) -> Read:
        """Leave out what only prints, plots or saves, since the pass is run hundreds of times.

        Return a function for the loss that makes no more of the pass than it needs.
        """
        step, shifted = self.step, self.step.shifted(self.weights, {})
        kept = [each for each in self.statements if not _OUTPUT.match(ast.unparse(each))]
        whole, ends = self.body, joined(step.run(shifted, self.weights))
        value = step.evaluate(shifted, self._after_pass([loss]))
        with contextlib.suppress(Exception):
            self.body = self.loop.function(kept, self.scope)
            if np.array_equal(joined(step.run(shifted, self.weights)), ends):
                for count in range(1, len(kept) + 1):
                    short = self._after_pass([loss], self.loop.function(kept[:count], self.scope))
                    if step.evaluate(shifted, short) == value:
                        return short
        self.body = whole
        return self._after_pass([loss])
