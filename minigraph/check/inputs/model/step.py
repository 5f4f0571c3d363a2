"""Run a training step again and again from one state, and learn from that what its weights are."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from ....core import Array
from ...numeric import scales
from ...problem import joined
from ..libraries import tracing
from ..values import on_host
from .state import Place, State, is_installed, reachable
from .variables import Variable, variables_in

Values = Mapping[Variable, Array]
Read = Callable[[], list[Array]]  # runs the code, and gives its outputs or its gradients
Observe = Callable[[Values], Sequence[Array]]
LARGE = 10**6  # entries. An array of more that no step moves is data, and too slow to try.


class Response(NamedTuple):
    """What a step makes of a small change to one family of variables."""

    kept: float  # the share of the change that is still there afterwards
    feeds_back: bool  # whether it changes how they move, other than by a plain decay
    reaches: set[Variable]  # all whose new values it changes

    @property
    def lasts(self) -> bool:
        """Whether the step only adds a little to them, as it does to most weights."""
        return abs(self.kept - 1) < 0.1


class Step:
    """The user's code, and the state that each run of it starts from.

    Attributes:
        numbers: All the variables that it can reach.
        floats: Those that may be weights: the floats, and with `model` only those in that.
        moved: The floats that it changes.
        fixed: Values that every run starts with, in place of the state's own.
        held: The weights that are put back as soon as they move, while a loss is computed.
        result: What the last run returned.
    """

    def __init__(self, roots: Sequence[Place], code: Any, model: Sequence[Place] = ()) -> None:
        self.roots, self.code = [*model, *roots], code
        self._warm_up()
        self.state = State(self.roots)
        found = variables_in(self.state.found)
        keys = variables_in(reachable(model, through_code=False)) if model else found
        self.numbers = list(found.values())
        self.floats = [found[key] for key in keys if found[key].is_float]
        self.fixed: dict[Variable, Array] = {}
        self.held: Sequence[Variable] = ()
        self._written: Values = {}
        self._edited: set[int] = set()
        self._responses: dict[str, Response] = {}
        self._random = np.random.default_rng(6)
        self.moved = self._moved({})
        # Zeros can cut a weight off from the loss, so the experiments are made without them.
        self.base = self.shifted([each for each in self.floats if not each.start.any()], {})
        self.moved |= self._moved(self.base)

    def run(self, values: Values, variables: Iterable[Variable] = ()) -> list[Array]:
        """Run with other values in some variables, and give what `variables` hold afterwards."""
        self._start(values)
        self.result = self.code()
        return self.now(variables)

    def evaluate(self, values: Values, loss: Callable[[], Any]) -> Any:
        """The loss at other values. Code that first moves the `held` weights does not see that."""
        seen = set()

        def on_line(frame: FrameType, *_: Any) -> Any:
            if (line := (frame.f_code, frame.f_lineno)) not in seen:  # as the one after an update
                seen.add(line)
                for each in self.held:
                    each.write(self.before(each))
            return None if is_installed(frame.f_code.co_filename) else on_line

        self._start(values)
        with tracing(on_line) if self.held else contextlib.nullcontext():
            return loss()

    def before(self, variable: Variable) -> Array:
        """The value that a variable had before the last run."""
        return self._written.get(variable, variable.start)

    def now(self, variables: Iterable[Variable]) -> list[Array]:
        """The values that some variables have after it."""
        return [each.read(unless=self.before(each)) for each in variables]

    def shifted(self, variables: Iterable[Variable], values: Values) -> dict[Variable, Array]:
        """Some values, with some variables raised by a small random amount."""
        shifted = dict(values)
        for each in variables:
            x = values.get(each, each.start)
            shifted[each] = x + self._random.uniform(5e-4, 1e-3, x.shape) * (scales(x) + 0.01)
        return shifted

    def influencing(self, variables: Iterable[Variable], observe: Observe) -> list[Variable]:
        """Those of some variables that an observation depends on, found by bisection."""
        before = joined(observe(self.base))

        def search(families: list[list[Variable]]) -> list[Variable]:
            group, half = [each for family in families for each in family], len(families) // 2
            with contextlib.suppress(Exception):
                if not group or _is_same(joined(observe(self.shifted(group, self.base))), before):
                    return []
            return search(families[:half]) + search(families[half:]) if half else group

        return search(families_of(v for v in variables if v.start.size <= LARGE or v in self.moved))

    def response(self, variable: Variable) -> Response:
        """What the step makes of a change to a variable and the rest of its family."""
        if variable.family not in self._responses:
            try:
                found = self._response([v for v in self.moved if v.family == variable.family])
            except Exception:  # such as a change of shape
                found = Response(1, False, {*self.moved})
            self._responses[variable.family] = found
        return self._responses[variable.family]

    def weights(self, loss: Read) -> tuple[list[Variable], list[Variable]]:
        """The variables that the step trains, and the others that the loss depends on."""
        self.held = ()
        trained, others = self._weights(loss)
        plain, self.held = joined(self.evaluate(self.base, loss)), trained
        if _is_same(joined(self.evaluate(self.base, loss)), plain):
            self.held = ()
        return self._weights(loss) if self.held else (trained, others)

    def _weights(self, loss: Read) -> tuple[list[Variable], list[Variable]]:
        used = self.influencing(self.floats, lambda values: self.evaluate(values, loss))
        # A view moves with the array that it is of.
        things = {id(each.thing) for each in self.moved}
        used = [each for each in used if id(getattr(each.thing, "base", None)) not in things]
        found = {each: self.response(each) for each in used if each in self.moved}
        active = [response for response in found.values() if response.feeds_back]
        value, trained = joined(self.evaluate(self.shifted(found, self.base), loss)), []
        for (each, own), end in zip(found.items(), self.now(found), strict=True):
            # A running total ends as the loss, or has no say in where the weights go.
            is_idle = active and not own.feeds_back and not own.reaches & found.keys() - {each}
            if end.size == 1 and (is_idle or _is_same(end.ravel(), value)):
                used.remove(each)
            # A hidden state is made anew in each step, and before the last weights have any say.
            elif own.lasts or all(each in other.reaches for other in active if other.lasts):
                trained.append(each)
        return trained, [each for each in used if each not in trained]

    def _response(self, family: list[Variable]) -> Response:
        shifted = self.shifted(family, self.base)
        runs = (self.run(values, self.moved) for values in (self.base, shifted))
        old, new = (dict(zip(self.moved, arrays, strict=True)) for arrays in runs)
        start = joined([self.base.get(each, each.start) for each in family])
        ends = [joined([values[each] for each in family]) for values in (old, new, shifted)]
        shift, change = (ends[2] - start)[ends[0] != start], (ends[1] - ends[0])[ends[0] != start]
        kept = float(change @ shift / (shift @ shift))
        # A single number has no direction in which to tell feedback from decay.
        rest = change - kept * shift if shift.size > 1 else kept * (change - shift)
        reaches = {each for each in self.moved if not _is_same(old[each], new[each])}
        return Response(kept, bool(np.linalg.norm(rest) > 1e-9 * np.linalg.norm(shift)), reaches)

    def _start(self, values: Values) -> None:
        self.state.restore(self._edited)
        for each in self._written.keys() - values.keys():
            each.reset()
        self._written = {**self.fixed, **values}
        for each, value in self._written.items():
            each.write(value)

    def _warm_up(self) -> None:
        """Let the code create what it lacks at first, and turn a weight such as 0 into a float."""
        variables = variables_in(reachable(self.roots)).values()
        self.code()
        for each in variables:
            with contextlib.suppress(Exception):  # its container is gone
                is_float = not each.is_float and on_host(each.places[0].get()).dtype.kind == "f"
                each.write(each.start.astype(float)) if is_float else each.reset()

    def _moved(self, values: Values) -> dict[Variable, None]:
        floats = [each for each in self.numbers if each.is_float]
        pairs = zip(floats, self.run(values, floats), strict=True)
        self._edited |= self.state.changed()
        return {each: None for each, new in pairs if not _is_same(new, self.before(each))}


def families_of(variables: Iterable[Variable]) -> list[list[Variable]]:
    """Variables that differ only in their position in a list are tried together."""
    families = defaultdict(list)
    for each in variables:
        families[each.family].append(each)
    return list(families.values())


def names_of(variables: Iterable[Variable]) -> tuple[str, ...]:
    """A name for each family of some variables."""
    return tuple(each[0].family if each[1:] else each[0].name for each in families_of(variables))


def _is_same(a: Array, b: Array) -> bool:
    return np.array_equal(a, b, equal_nan=True)
