"""The claims that a graph's rules make, whether the graph is given or built by a function."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from ...core import Array, GraphError, Node, as_node, variable
from ...core.arrays import to_device_of
from ...core.checks import refuse_stale
from ...core.containers import leaves
from ...core.foreign import is_pandas
from ...core.graph import downstream, rewrite
from ..report.patterns import Data
from .arguments import Arguments
from .claim import EPS, Claim, Layout, Unusable, backward_may_raise, joined, precision, rounding_of
from .forms import real, returned
from .problem import Problem
from .replay import Replay, computed, pull, widened


class ByGraph(Problem):
    """A graph's outputs as a function of some of its leaves, with values and rules in float64."""

    def __init__(self, outputs: Sequence[Node], sources: Sequence[Node], layout: Layout) -> None:
        self.outputs, self.sources = outputs, sources
        self.replay = Replay(outputs, sources)
        refuse_stale(self.replay.order)
        self.narrow = precision(list(self.replay.moving)) > EPS
        self.as_given = (outputs, sources) if self.narrow else None  # if not in float64
        self.warning: str | None = None  # where an inf or a NaN arose
        super().__init__(layout, self.replay.results(layout.inputs(layout.x.copy())))

    def at(self, layout: Layout) -> Self:
        """The same problem at another point."""
        moved = copy.copy(self)
        ByGraph.__init__(moved, self.outputs, self.sources, layout)
        moved.as_given = None
        return moved

    def results(self, point: Array) -> list[Array]:
        """The outputs' values at another point."""
        return self.replay.results(self.layout.inputs(point))

    def claim(self, upstream: Array) -> Claim:
        """What the rules give."""
        x = self.layout.x
        values = self.replay.values(self.layout.inputs(x.copy()))
        eps = precision([values[node] for node in self.replay.moving])
        gradient = self.gradient(x, upstream)
        rounding = rounding_of(lambda at: self.gradient(at, upstream), x, gradient, eps)
        gradient = self._with_overflows(gradient, rounding, upstream)
        return self.weighted(upstream, gradient, rounding, eps)

    def gradient(self, point: Array, upstream: Array) -> Array:
        """A sweep through a float64 copy of the graph."""
        copies = self.replay.copies(self.layout.inputs(point.copy()))
        outputs, sources = ([copies[n] for n in nodes] for nodes in (self.outputs, self.sources))
        return self._pull(outputs, sources, upstream)

    def _pull(self, outputs: Sequence[Node], sources: Sequence[Node], upstream: Array) -> Array:
        with backward_may_raise():
            gradients, warning = pull(outputs, sources, self.shaped(upstream))
        self.warning = self.warning or warning
        return joined(gradients)

    def _with_overflows(self, wide: Array, rounding: Array, upstream: Array) -> Array:
        """Rules that are right can still overflow, or lose every digit, in a narrower type."""
        if self.as_given is None or np.abs(upstream).max() > 1e4 * np.abs(upstream).min():
            return wide  # an upstream of so many scales might itself overflow
        narrow = self._pull(*self.as_given, upstream)
        if (np.abs(narrow - wide) > 1e-2 * np.abs(wide).max() + rounding).any():
            self.notes["digits"] = _LOSES_DIGITS
        return np.where(np.isfinite(narrow), wide, narrow)


_LOSES_DIGITS = (
    "The rules were checked in float64. In the graph's own type, rounding moves the gradient by "
    "more than 1% of its largest entry."
)


def _layout(nodes: Sequence[Node]) -> Layout:
    names = [node.name or (node.op.name if node.op else "variable") for node in nodes]
    counts = Counter(names)
    names = [name if counts[name] == 1 else f"{name} #{i}" for i, name in enumerate(names)]
    return Layout(names, [node.raw for node in nodes])


def of_node(output: Node) -> ByGraph:
    """A graph as a function of all its variables."""
    if not (sources := output.variables()):
        raise ValueError("there is nothing to check: the graph has no mg.variable")
    return ByGraph(_floats([output]), sources, _layout(sources))


class ByNodes(Problem):
    """Gradients by hand for any nodes of a graph. Moving a node moves all that follows it."""

    takes_upstream = False

    def __init__(self, loss: Node, gradients: Mapping[Any, Any]) -> None:
        self.loss, self.nodes = loss, list(gradients)
        self.given = list(map(real, gradients.values()))
        order = loss.history()
        refuse_stale(order)
        if loss.size != 1:
            raise ValueError(f"gradients by hand are those of a scalar, not of shape {loss.shape}")
        if strangers := [node for node in self.nodes if node not in set(order)]:
            what = strangers[0].label if isinstance(strangers[0], Node) else repr(strangers[0])
            raise ValueError(
                f"{what} is not a node that the loss was computed from: key each gradient by its "
                "node, as in gradcheck(loss, grad={probs: dprobs})"
            )
        self.fixed = {node: widened(node.raw) for node in order}
        moving = {*self.nodes, *downstream(order, self.nodes)}
        self.steps = [node for node in order if node in moving]
        self.eps = precision([*self.steps, *self.given])
        self.layout = _layout(self.nodes)
        super().__init__(self.layout, self.results(self.layout.x))

    def results(self, point: Array) -> list[Array]:
        """The loss, with each node as far from its own value as the point is from x."""
        offsets = np.where(np.isfinite(self.layout.x), point - self.layout.x, 0)
        moves = dict(zip(self.nodes, self.layout.split(offsets), strict=True))

        def moved(node: Node, inputs: list[Any]) -> Array:
            value = computed(node, [self.fixed[x] if isinstance(x, Node) else x for x in inputs])
            return value + to_device_of(moves[node], value) if node in moves else value

        return [rewrite(self.steps, moved)[self.loss]]

    def gradient(self, point: Array, upstream: Array) -> Array:
        """The numbers that were given, which are those at x."""
        for name, node, part in zip(self.layout.names, self.nodes, self.given, strict=True):
            if part.shape != node.shape and not part.size == node.size == 1:
                raise Unusable.shape(name, node.shape, part.shape)
        return joined(self.given)

    def claim(self, upstream: Array) -> Claim:
        """They cannot be computed again, so their rounding is judged from their type."""
        gradient = self.gradient(self.layout.x, upstream)
        sizes = np.nan_to_num(np.abs(gradient), posinf=0)
        rounding = 1e-7 * sizes + 16 * self.eps * sizes.max()
        return self.weighted(upstream, gradient, rounding, EPS)

    def data(self) -> Data:
        """The graph's leaves."""
        return [(node.label, node.raw) for node in self.fixed if not node.op]

    def at(self, layout: Layout) -> Self:
        """There is no such problem: the gradients are numbers, and hold at x only."""
        raise ValueError("gradients that are given as numbers hold at one point")


class Variables(Arguments):
    """Arguments that become variables. Next to those, pandas objects are data."""

    editable = False

    def left_out(self) -> list[int]:
        """As for any arguments, and pandas objects unless there is nothing else."""
        data = [i for i in self.arrays if is_pandas(self.leaves[i]) and not self.chosen]
        return [*super().left_out(), *(data if len(data) < len(self.arrays) else ())]

    def wrap(self, i: int, array: Array) -> Any:
        """A variable refuses `x -= ...`, so an f that needs it gets a copy of one."""
        node = variable(array, self.names[i])
        return node.copy().named(self.names[i]) if self.editable else node


class ByFunction(ByGraph):
    """The graph that a function builds.

    Slopes are measured by calling the function anew, since a replay would not see what it does
    outside the graph: a `.value`, an `if`, a random draw.
    """

    def __init__(self, f: Callable[..., Any], arguments: Variables) -> None:
        self.f, self.arguments = f, arguments
        try:
            self._start(arguments.layout())
        except GraphError:
            arguments.editable = True
            self._start(arguments.layout())

    def _start(self, layout: Layout) -> None:
        as_given = self._call(layout.arrays) if precision(layout.arrays) > EPS else None
        super().__init__(*self._call(layout.inputs(layout.x)), layout)
        self.as_given = as_given or self.as_given

    def at(self, layout: Layout) -> Self:
        """The graph that the function builds at another point."""
        moved = copy.copy(self)
        moved._start(layout)
        return moved

    def _call(self, arrays: Sequence[Array]) -> tuple[list[Node], list[Node]]:
        sources = self.arguments.wrapped(arrays)
        self.result = returned(self.arguments.filled(self.f, sources), "f")
        if not any(isinstance(leaf, Node) for leaf in leaves(self.result)):
            raise TypeError(
                "there is nothing to check: f returned plain numbers, with no graph behind them. "
                "Build it from minigraph's ops, or pass its gradient function as grad="
            )
        return _floats(leaves(self.result)), list(sources.values())

    def results(self, point: Array) -> list[Array]:
        """The function's results at another point."""
        arrays = self.layout.inputs(point)
        outputs, sources = self._call(arrays)
        if self.narrow:  # f casts to a narrower type
            return Replay(outputs, sources).results(arrays)
        return [output.raw for output in outputs]

    def other_meaning(self, plain: Any) -> Unusable | None:
        """What is amiss, unless f gave the same on plain arrays as it does on nodes."""
        arrays = [array for array in map(real, leaves(plain)) if array.dtype.kind == "f"]
        if sum(array.size for array in arrays) != self.values.size:
            return Unusable("meaning", _OTHER_MEANING.format("one shape", "another"))
        values, eps = joined(arrays), precision([*arrays, *self.replay.order])
        inner = np.nan_to_num(np.abs(joined(list(self.replay.moving))), posinf=0).max()
        slack = np.sqrt(eps) * np.abs(self.values).max() + 1e3 * eps * inner  # terms may cancel
        if not (close := np.isclose(values, self.values, 0, slack)).all():
            pair = (f"{each[np.argmin(close)]:.10g}" for each in (values, self.values))
            return Unusable("meaning", _OTHER_MEANING.format(*pair))
        return None


_OTHER_MEANING = (
    "f gives {} on plain arrays and {} on nodes, so the graph is not the function that you wrote. "
    "Look for an edit in place, a test of an argument's type, a pandas object or an np.matrix."
)


def _floats(results: Sequence[Any]) -> list[Node]:
    return [node for node in map(as_node, results) if node.dtype.kind == "f"]
