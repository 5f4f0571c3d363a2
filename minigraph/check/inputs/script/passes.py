"""One pass of a loop as a step: what it trains, and what its loss is."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ....core import Array
from ...problem import Problem, UnusableGradient
from ...record import Site, drop_guards
from ..model.claims import Update
from ..model.nearby import Nearby
from ..model.roles import Roles
from ..model.state import Place, State, places_in, variables_of
from ..model.step import Step, Values, names_of
from ..model.variables import Variable, in_float64
from . import losses, samples
from .choice import Candidate, Choice
from .loops import Loop
from .losses import Loss
from .training import Training

_ASK = """\
the training loop is at {}
But {}. Give the loss of one pass, in the loop's own variables. {}:
    --loss "{}\""""
_EXAMPLE = "For example", "np.sum((output - y)**2) / 2"
_CLOSEST = "If it is this one, the gradient is wrong"
_MEANT = "If the squared error is meant"
_NOTES = {  # by whether the loss is a usual one, and by its sign
    (True, 1): "The script shows no loss of its own step, so this usual one was taken.",
    (False, -1): "Training raises it, so the gradient is that of its negative.",
    (False, 1): "",
}


class ScriptError(ValueError):
    """A script cannot be checked as it stands. The message says what is missing."""


class Pass:
    """The pass that a loop is about to make. `state` is the one before it.

    Attributes:
        weights: What it trains. With no loss, those are the variables that feed back on themselves.
        chosen: Its loss, if it has one.
        error: What it raises, if it does.
    """

    def __init__(
        self, loop: Loop, scope: FunctionType, given: str | None, on_run: Callable[[], None]
    ) -> None:
        self.on_run = on_run  # it shows the progress
        self.loop, self.given, self.body = loop, given, loop.function(scope, given)
        if given:
            scope.__globals__.setdefault("np", np)
        # A weight is named after what holds it for good, and not after a loop's variable.
        self.roots = [
            replace(place, depth=6) if place.name in loop.assigned else place
            for place in variables_of(self.body)
        ]
        self.state = State(self.roots)
        self.weights: list[Variable] = []
        self.chosen: Candidate | None = None
        self.error: Exception | None = None
        self._targets = [place for place in self.roots if place.name in loop.targets]
        self.first_sample = places_in({place.name: place.get() for place in self._targets})
        self._sample: list[tuple[Place, Any]] = []

    def note_sample(self) -> None:
        """Keep what `for` has given to the second pass. The first sample is often all zeros."""
        self._sample = [(place, place.get()) for place in self._targets]

    @contextlib.contextmanager
    def studied(self) -> Iterator[None]:
        """Find the weights and the loss. Until the block ends, the pass can be run again."""
        self.state.restore()
        if self._sample:
            self._take_sample()
        with self.state.program(self.body) as self.program, np.errstate(all="ignore"):
            if self.error:
                self.program.keep(self.program.forgiving())
            with self.state:
                samples.repeat_items(self.program, self.body)
            with self.state:
                drop_guards(self.program, self.body)
            in_float64(self.state, self._study)
            yield

    def problem(self, around: Sequence["Pass"]) -> Problem:
        """Whether the pass descends its loss. `around` has the passes of the enclosing loops."""
        if not self.chosen:
            raise self._lacks_loss()
        step, loss, value = self.step, self.chosen.loss, self._value
        self.roles.hold_if_needed(partial(losses.computed, step, [loss], self.chosen.stop))
        update = Update(self.roles, self.nearby, value, self.chosen.slopes, is_strict=False)
        problem = update.problem(value, step.influencing(self.roles.responses, value))
        note = _NOTES[bool(loss.formula), self.chosen.sign]
        details = (
            ("Loop", f"{self.loop}\n"),
            ("Loss", f"{self.given or loss.text}\n{note}"),
            ("Weights", ", ".join(names_of(self.weights))),
            *problem.details,
        )
        doubt = ScriptError(_ASK.format(self.loop, "it shows no loss", _CLOSEST, loss.text))
        if loss.formula and self.roles.without_gradient(self.weights):
            raise self._lacks_loss()  # a usual loss must account for every weight
        # A step that descends an unusual loss, such as Huber's, is not to be mended into another.
        is_guess = not (self.chosen.is_sure or self.error)
        is_unusual = is_guess and self.chosen.cosine > 0 and self.nearby.is_conservative()
        objection = None
        if loss.formula == losses.SQUARES and (shown := self._logarithm_in(around)):
            what = f"it shows a loss with a logarithm at line {shown.node.lineno}, and the step"
            text = _ASK.format(self.loop, f"{what} descends another", _MEANT, loss.text)
            objection = ScriptError(text)
        return replace(
            problem,
            details=details,
            objection=objection,
            doubt=None if self.chosen.is_sure else doubt,
            is_unusual=is_unusual,
            name=loss.text if loss.text.isidentifier() else "loss",
            training=Training(self.loop, self.nearby, self.chosen),
        )

    def _logarithm_in(self, around: Sequence["Pass"]) -> Site | None:
        """A logarithm that only an outer loop takes, as for a cross-entropy after each epoch."""
        if not around or any(map(losses.has_logarithm, self.program.expressions)):
            return None
        outer = around[0]
        sites = filter(losses.has_logarithm, outer.state.program(outer.body).expressions)
        used = {place.name for place in self.roots}  # such as a rate that falls with log(epoch)
        return next((site for site in sites if site.name not in used), None)

    def _take_sample(self) -> None:
        for place, value in self._sample:
            place.set(value)
        try:
            with State(self.roots) as state:
                self.body()
            self.state = state
        except Exception:  # the second pass needs what the first one has made
            self.state.restore()

    def _study(self, is_wide: bool) -> None:
        self.step = step = Step(self.program, self.roots, self._run)
        step.moved = {each: None for each in step.moved if not self.loop.is_sample(each.name)}
        self.roles = roles = Roles(step)
        self.weights = [each for each in roles.trainable if roles.responses[each].feeds_back]
        if not self.weights:  # a NaN hides how a weight feeds back
            self.weights = step.spoiled()
        if roles.trainable:
            step.skip_idle_calls()
            self._choose()
        if self.chosen and roles.settle_totals(self._value):
            self.chosen = None
            self._choose()

    def _choose(self) -> None:
        step, roles = self.step, self.roles
        shown, usual = self._candidates()
        all_values = partial(losses.computed, step, [*shown, *usual])
        weights = roles.weights(all_values)
        if not weights:
            return
        hidden = [each for each in roles.responses if each not in roles.trainable]
        roles.clear_memory(
            weights, step.influencing(hidden, partial(step.evaluate, loss=all_values))
        )
        roles.start_as_second_pass()
        choice = self._choice(weights)
        self.chosen = choice.best(shown, usual)
        if self.chosen and (others := choice.opponents(self.chosen)):
            weights = [each for each in weights if each not in others]
            self.chosen = self._choice(weights).best({self.chosen.loss: set()}, [])
        self.weights = weights if self.chosen else self.weights

    def _choice(self, weights: list[Variable]) -> Choice:
        self.nearby = Nearby(self.step, weights)
        is_of_other_samples = partial(samples.is_of_other_samples, self.nearby, self.loop.targets)
        return Choice(self.nearby, (lambda _: False) if self.given else is_of_other_samples)

    def _candidates(self) -> tuple[dict[Loss, set[Any]], list[Loss]]:
        """The numbers that the pass shows, each with those that it goes into; and usual losses."""
        step, trainable = self.step, self.roles.trainable
        if self.given:
            return {Loss(next(filter(losses.is_given, self.program.operations))): set()}, []
        points = [step.shifted(trainable, step.base) for _ in range(2)]
        effects = losses.effects(step, points[0], losses.shown_losses(step, points), trainable)
        # What goes into the update is a part of the gradient, unless it is called a loss.
        shown = {
            x: reach for x, reach in effects.items() if reach.isdisjoint(trainable) or x.is_named
        }
        return shown, losses.usual_losses(step, points)

    def _value(self, values: Values) -> list[Array]:
        """The chosen loss, as a number that is to fall."""
        assert self.chosen
        (value,) = losses.values_of(self.step, [self.chosen.loss], values, self.chosen.stop)
        return [self.chosen.sign * value]

    def _run(self) -> None:
        self.on_run()
        self._loss_error = self.body()

    def _lacks_loss(self) -> Exception:
        if names := ", ".join(names_of(self.step.spoiled())):
            return UnusableGradient("nan", f"The first step of {names} has an inf or a NaN.")
        what = (
            "--loss is no number that depends on its weights" if self.given else "it shows no loss"
        )
        if self._loss_error:
            what = f"--loss raises {self._loss_error!r}"
        return ScriptError(_ASK.format(self.loop, what, *_EXAMPLE))
