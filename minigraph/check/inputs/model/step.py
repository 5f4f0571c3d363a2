"""Run a training step again and again from one state, with some of its numbers changed."""

import ast
import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ....core import Array, Node, is_library
from ...numeric import scales
from ...problem import joined
from ...record import Call, Program, Site
from ...record.sites import SUMS
from ...values import on_host
from .state import Place, State, places_in, reachable
from .variables import Variable, variables_in

T = TypeVar("T")
Values = dict[Variable, Array]
Observe = Callable[[Any], list[Array]]  # runs the step from some values, and reads something
LARGE = 10**6  # entries. An array of more that no step moves is data, and too slow to try.
RETURNED = "gradients"  # what a step returns is kept under this name


class Step:
    """The user's code, and the state that each run of it starts from.

    Attributes:
        numbers: All the variables that it can reach.
        floats: Those that may be weights: the floats, and with `model` only those in that.
        moved: The floats that it changes, or adds to.
        added_to: Those that it adds to, with `+` or `-`.
        updates: For each of those, the site at which it does that.
        base: Other values for the arrays that would cut a weight off from the loss, as zeros do.
        fixed: Values that every run starts with, in place of the state's own.
        held: The weights that are put back as soon as they move, while a loss is computed.
        derived: What a pass computes from the new weights, for the next pass to use.
        sources: The weights that those are computed from.
    """

    def __init__(
        self, program: Program, roots: Sequence[Place], code: Any, model: Sequence[Place] = ()
    ) -> None:
        self.program, self.code, self._returned = program, code, {RETURNED: None}
        self.roots = [*model, *roots, *places_in(self._returned)]
        self._warm_up()
        self.state = State(self.roots)
        self.fixed: dict[Variable, Array] = {}
        self.held: Sequence[Variable] = ()
        self.derived: Sequence[Variable] = ()
        self.sources: Sequence[Variable] = ()
        self._written: Values = {}
        self._edited: set[int] = set()  # the ids of the things that are put back before a run
        self._noted: set[Site] = set()
        self._random = np.random.default_rng(6)
        nodes = [(place, x) for place, x in self.state.found if isinstance(x, Node)]
        self._graphs = [node for place, node in nodes if not isinstance(place.holder, Node | tuple)]
        found = variables_in(self.state.found)
        own = variables_in(reachable(model, through_code=False)) if model else found
        self.numbers = list(found.values())
        self.floats = [found[key] for key in own if found[key].is_float]
        self._find_moved()

    def run(self, values: Values, variables: Iterable[Variable] = ()) -> list[Array]:
        """Run with other values in some variables, and give what `variables` hold afterwards."""
        self._start(self._with_derived(values))
        self._returned[RETURNED] = self.code()
        return self.now(variables)

    def evaluate(self, values: Values, loss: Callable[[], T]) -> T:
        """The loss at other values. Code that first moves the `held` weights does not see that."""
        self._start(self._with_derived(values))
        with self.holding(self.held):
            return loss()

    def note_changes(self, site: Site) -> None:
        """A run that stops at a site, or skips it, may leave a change: a list is not cleared."""
        if site not in self._noted:
            self._noted.add(site)
            self._edited |= self.state.changed()

    def holding(self, weights: Sequence[Variable]) -> contextlib.AbstractContextManager[None]:
        """Put some weights back before each statement, the first time that it runs."""
        seen = set()

        def put_back(site: Site, call: Call, compute: Callable[[], Any]) -> Any:
            if site not in seen:
                seen.add(site)
                for each, value in zip(weights, self.now(weights), strict=True):
                    old = self.before(each)
                    if value is not old:
                        each.write(old)
            return compute()

        return self.program.watching(self.program.expressions if weights else (), put_back)

    def after(self, values: Values, variables: Iterable[Variable]) -> Array:
        """As `run`, as one vector."""
        return joined(self.run(values, variables))

    def held_ends(self, values: Values, variables: Sequence[Variable]) -> dict[Variable, Array]:
        """What some variables hold after a run in which the `sources` stay still."""
        self._start(values)
        with self.holding(self.sources):
            self.code()
        return dict(zip(variables, self.now(variables), strict=True))

    def results(
        self, sites: Iterable[Site], values: Values, read: Callable[[Any], Any]
    ) -> dict[Site, list[Any]]:
        """What `read` makes of each value that some sites give, while a loss is computed."""
        run = partial(self.evaluate, values, self.code)
        return self.program.results(sites, run, lambda _, result: read(result))

    def start_hidden_states(self, states: Iterable[Variable]) -> None:
        """Start later runs with small random values in the hidden states that are all zeros.

        If h is zero in `W @ h`, the gradient of W is zero too, and a mistake in it may not show.
        """
        self.fixed |= {v: self.base[v] for v in self.base.keys() & self.moved.keys() & {*states}}

    def before(self, variable: Variable) -> Array:
        """The value that a variable had before the last run."""
        return self._written.get(variable, variable.start)

    def now(self, variables: Iterable[Variable]) -> list[Array]:
        """The values that some variables have after it."""
        return [each.read(unless=self.before(each)) for each in variables]

    def steps(self, values: Values, weights: Sequence[Variable]) -> list[Array]:
        """Run, and give what was subtracted from each weight."""
        steps = []
        for each, new in zip(weights, self.run(values, weights), strict=True):
            steps.append(self.before(each) - (new.item() if new.size == 1 else new))
        return steps

    def shifted(self, variables: Iterable[Variable], values: Values) -> dict[Variable, Array]:
        """Some values, with some variables raised by a small random amount."""
        shifted = dict(values)
        for each in variables:
            x: Array = values.get(each, each.start)
            shifted[each] = x + self._random.uniform(5e-4, 1e-3, x.shape) * (scales(x) + 0.01)
        return shifted

    def influencing(self, variables: Iterable[Variable], observe: Observe) -> list[Variable]:
        """Those of some variables that an observation depends on, found by bisection."""
        before = observe(self.base)

        def search(families: list[list[Variable]]) -> list[Variable]:
            group, half = [each for family in families for each in family], len(families) // 2
            with contextlib.suppress(Exception):
                if not group or all(map(is_same, observe(self.shifted(group, self.base)), before)):
                    return []
            return search(families[:half]) + search(families[half:]) if half else group

        tried = [each for each in variables if each.start.size <= LARGE or each in self.moved]
        # The weights mostly count, and the rest mostly do not. Keep them apart, to save runs.
        return search(families_of(sorted(tried, key=self.added_to.__contains__)))

    def spoiled(self) -> list[Variable]:
        """The variables whose update makes them inf or NaN."""
        updated = [each for each in self.moved if each in self.added_to]
        ends = zip(updated, self.run({}, updated), strict=True)
        return [each for each, end in ends if not np.isfinite(end).all()]

    def skip_idle_calls(self) -> None:
        """Leave out the calls that only print, plot or save, since the step runs so often."""
        sites = [x for x in self.program.operations if isinstance(x.parent, ast.Expr)]
        ends = self.after(self.base, self.moved)

        def skip(site: Site, call: Call, compute: Callable[[], Any]) -> Any:
            return None if is_library(getattr(call.func, "__func__", call.func)) else compute()

        for site, kinds in self.results(sites, self.base, type).items():
            if issubclass(kinds[0], Node):  # as in `loss.forward()`, which may give the loss
                continue
            is_idle = False
            with contextlib.suppress(Exception), self.program.watching([site], skip):
                is_idle = is_same(self.after(self.base, self.moved), ends)
            self.note_changes(site)
            if is_idle:
                self.program.keep(self.program.watching([site], skip))

    def _with_derived(self, values: Values) -> Values:
        return {**values, **self.held_ends(values, self.derived)} if self.derived else values

    def _start(self, values: Values) -> None:
        self.state.restore(self._edited)
        for each in self._written.keys() - values.keys():
            each.reset()
        self._written = {**self.fixed, **values}
        self.write(self._written)

    def write(self, values: Values) -> None:
        """Give values to some variables, and leave the rest of the state as it is."""
        for each, value in values.items():
            each.write(value)
        for node in self._graphs:  # a graph that was built before the step must follow its leaves
            node.forward()

    def _warm_up(self) -> None:
        """Let the code create what it lacks at first, and turn a weight such as 0 into a float."""
        variables = variables_in(reachable(self.roots)).values()
        self._returned[RETURNED] = self.code()
        for each in variables:
            with contextlib.suppress(Exception):  # its container is gone
                if not each.is_float and on_host(each.place.get()).dtype.kind == "f":
                    each.write(each.start.astype(float))
                else:
                    each.reset()

    def _find_moved(self) -> None:
        floats = [each for each in self.numbers if each.is_float]
        bases = _bases_of(floats)
        self.base = self.shifted([v for v in self.floats if not (v.start.any() or bases[v])], {})
        self._find_updates(floats)
        self.added_to |= set(filter(None, map(bases.get, self.added_to)))
        self._revive(self._updated_arrays(bases))
        moved = set(self.added_to)
        for values in ({}, self.base):
            ends = zip(floats, self.run(values, floats), strict=True)
            moved |= {each for each, end in ends if not is_same(end, self.before(each))}
            self._edited |= self.state.changed()
        # A view moves with the array that it is of, so that array stands for it.
        self.moved = {each: None for each in floats if each in moved and bases[each] not in moved}
        self.floats = [each for each in self.floats if bases[each] not in self.moved]

    def _updated_arrays(self, bases: dict[Variable, Variable | None]) -> list[Variable]:
        """A view is left out, since a value for it would undo the value for its array."""
        updated = [each for each in self.floats if each in self.added_to or each.needs_gradient]
        return [x for x in updated if x.start.size > 1 and bases[x] not in self.added_to]

    def _revive(self, arrays: list[Variable]) -> None:
        """Find other values for the arrays whose update is zero, so that they can be studied.

        Equal weights can cancel a gradient. Dead ReLUs need other signs or larger weights, and a
        tanh that is stuck at ±1 needs smaller ones.
        """
        self.base = self.shifted([each for each in arrays if not np.ptp(each.start)], self.base)

        def stuck_at(values: Values) -> set[Variable]:
            steps = zip(arrays, self.steps(values, arrays), strict=True)
            return {each for each, step in steps if not np.abs(step).max() > 0}

        for factor in -1, 1e-3, 1e3:
            stuck = stuck_at(self.base)
            others = self.base | {each: factor * self.before(each) for each in stuck}
            if stuck and stuck - stuck_at(others):  # some of them move now
                self.base = others

    def _find_updates(self, floats: list[Variable]) -> None:
        """Find the sums that turn a variable's old value into its new one, even if equal."""
        sums = [site for site in self.program.operations if site.function in SUMS]

        def operands(call: Call, result: Any) -> tuple[int, int]:
            return id(call.args[0]), id(result)

        found = self.program.results(sums, lambda: self.run({}), operands)
        self._edited |= self.state.changed()
        sites = {pair: site for site in found for pair in found[site]}
        ends = {each: (id(each.thing), id(each.place.get())) for each in floats}
        self.updates = {each: sites[pair] for each, pair in ends.items() if pair in sites}
        self.added_to = set(self.updates)


def _bases_of(variables: list[Variable]) -> dict[Variable, Variable | None]:
    """For each variable, the one whose array it is a view of, if any."""
    arrays = {id(each.thing): each for each in variables}
    return {each: arrays.get(id(getattr(each.thing, "base", None))) for each in variables}


def families_of(variables: Iterable[Variable]) -> list[list[Variable]]:
    """Variables that differ only in their position in a list are tried together."""
    families = defaultdict(list)
    for each in variables:
        families[each.family].append(each)
    return list(families.values())


def names_of(variables: Iterable[Variable]) -> tuple[str, ...]:
    """A name for each family of some variables."""
    return tuple(first.family if rest else first.name for first, *rest in families_of(variables))


def is_same(a: Array, b: Array) -> bool:
    """Whether two arrays are equal, but for the order in which a sum was taken."""
    if a is b or np.array_equal(a, b):  # on large arrays, this is far quicker
        return True
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-14, atol=0, equal_nan=True)
