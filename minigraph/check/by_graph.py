"""The claims that a graph's rules make, whether the graph is given or built by a function."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..containers import leaves
from ..core import Array, GraphError, Node, as_node, variable
from ..core.guards import refuse_stale
from .arguments import Arguments
from .claim import EPS, Claim, Layout, Unusable, joined, precision, rounding_of
from .compare import ONE_BY_ONE, Comparison
from .replay import Replay, pull


class ByGraph:
    """A graph's outputs as a function of some of its leaves, with values and rules in float64."""

    def __init__(self, outputs: Sequence[Node], sources: Sequence[Node], layout: Layout) -> None:
        self.outputs, self.sources, self.layout = outputs, sources, layout
        self.replay = Replay(outputs, sources)
        refuse_stale(self.replay.order)
        self.narrow = precision(list(self.replay.moving)) > EPS
        self.as_given = (outputs, sources) if self.narrow else None  # if not in float64
        self.size = sum(output.size for output in outputs)
        self.upstream = np.ones(self.size)  # the one that the verdict rests on
        self.warning: str | None = None  # where an inf or a NaN arose
        self.notes: dict[str, str] = {}
        if not self.size:
            raise ValueError("there is nothing to check: the result holds no floats")

    def results(self, point: Array) -> list[Array]:
        """The outputs' values at another point."""
        return self.replay.results(self.layout.inputs(point))

    def examine(self, one_by_one: int = ONE_BY_ONE) -> Comparison:
        """Check the graph against each upstream. The first decides, unless a later one fails."""
        first, *others = self._upstreams()
        comparison = Comparison(self._claim(first), one_by_one)
        self.upstream = first
        for upstream in others:
            if comparison.outcome.verdict != "fail":
                another = Comparison(self._claim(upstream), one_by_one)
                if another.outcome.verdict == "fail":
                    comparison, self.upstream = another, upstream
        return comparison

    def _upstreams(self) -> list[Array]:
        """Random, since a plain sum hides errors: softmax's entries always add up to 1."""
        if self.size == 1:
            return [np.ones(1)]
        random = np.random.default_rng(3)
        first, second = random.uniform(0.5, 1.5, (2, self.size))
        first[random.permutation(self.size)[: self.size // 2]] *= -1
        sizes = np.abs(joined(self.outputs))
        sizes = np.where(sizes > 1e-150, sizes, sizes.max())
        # Large outputs would drown the errors of much smaller ones, so give those their turn.
        return [first, second / sizes] if sizes.max() > 1e4 * sizes.min() else [first]

    def _claim(self, upstream: Array) -> Claim:
        x = self.layout.x
        copies = self.replay.copies(self.layout.inputs(x.copy()))
        eps = precision([copies[node] for node in self.replay.moving])
        values = joined([copies[output] for output in self.outputs])
        last_digit = eps * float(np.hypot.reduce(upstream * values, initial=0))

        def weighted(point: Array) -> float:
            # Outputs that have not moved add exactly 0, and so no rounding.
            return float(upstream @ (joined(self.results(point)) - values))

        gradient = self._gradient(x, upstream)
        rounding = rounding_of(lambda at: self._gradient(at, upstream), x, gradient, eps)
        claim = Claim(self.layout, weighted, last_digit, gradient, rounding)
        # A rule that forgets its upstream is right whenever that is 1, so try another.
        rescaled = self._gradient(x, -2 * upstream) / -2
        if (np.abs(rescaled - gradient) > rounding + 1e-300).any():
            claim = replace(claim, linear=False)
            if Comparison(claim).outcome.verdict != "fail":
                self.notes["rescaled"] = _RESCALED
                return replace(claim, gradient=rescaled)
        return replace(claim, gradient=self._with_overflows(claim, upstream))

    def _gradient(self, point: Array, upstream: Array) -> Array:
        copies = self.replay.copies(self.layout.inputs(point.copy()))
        outputs, sources = ([copies[n] for n in nodes] for nodes in (self.outputs, self.sources))
        return self._pull(outputs, sources, upstream)

    def _pull(self, outputs: Sequence[Node], sources: Sequence[Node], upstream: Array) -> Array:
        with _rules_may_raise():
            gradients, warning = pull(outputs, sources, self.shaped(upstream))
        self.warning = self.warning or warning
        return joined(gradients)

    def shaped(self, upstream: Array) -> list[Array]:
        """A vector of upstream gradients, as an array for each output."""
        parts = np.split(upstream, np.cumsum([output.size for output in self.outputs])[:-1])
        return [part.reshape(out.shape) for part, out in zip(parts, self.outputs, strict=True)]

    def _with_overflows(self, claim: Claim, upstream: Array) -> Array:
        """Rules that are right can still overflow, or lose every digit, in a narrower type."""
        if self.as_given is None or np.abs(upstream).max() > 1e4 * np.abs(upstream).min():
            return claim.gradient  # an upstream of so many scales might itself overflow
        narrow, wide = self._pull(*self.as_given, upstream), claim.gradient
        if (np.abs(narrow - wide) > 1e-2 * np.abs(wide).max() + claim.rounding).any():
            self.notes["digits"] = _LOSES_DIGITS
        return np.where(np.isfinite(narrow), wide, narrow)


_RESCALED = "The claim is the result for an upstream gradient of -2, divided by -2."
_LOSES_DIGITS = (
    "The rules were checked in float64. In the graph's own type, rounding moves the gradient by "
    "more than 1% of its largest entry."
)


@contextlib.contextmanager
def _rules_may_raise() -> Iterator[None]:
    """The forward pass has worked, so an error now is a rule's, and a finding of the check."""
    try:
        yield
    except Exception as error:
        if isinstance(error, GraphError) and "returned shape" in str(error):
            raise Unusable("shape", f"The gradient has the wrong shape: {error}.") from error
        text = f"The backward pass raised {type(error).__name__}: {error}"
        raise Unusable("error", text) from error


def of_node(output: Node) -> ByGraph:
    """A graph as a function of all its variables."""
    sources = output.variables()
    if not sources:
        raise ValueError("there is nothing to check: the graph has no mg.variable")
    names = [source.name or "variable" for source in sources]
    counts = Counter(names)
    names = [name if counts[name] == 1 else f"{name} #{i}" for i, name in enumerate(names)]
    return ByGraph(_floats([output]), sources, Layout(names, [x.raw for x in sources]))


class ByFunction(ByGraph):
    """The graph that a function builds.

    Slopes are measured by calling the function anew, since a replay would not see what it does
    outside the graph: a `.value`, an `if`, a random draw.
    """

    def __init__(self, f: Callable[..., Any], args: Sequence[Any]) -> None:
        self.f, self.arguments = f, Arguments(f, args, variable)
        layout = self.arguments.layout()
        as_given = self._call(layout.arrays) if precision(layout.arrays) > EPS else None
        super().__init__(*self._call(layout.inputs(layout.x)), layout)
        self.as_given = as_given or self.as_given

    def _call(self, arrays: Sequence[Array]) -> tuple[list[Node], list[Node]]:
        sources = self.arguments.wrapped(arrays)
        result = self.arguments.filled(self.f, sources)
        if result is None:
            raise TypeError("f returned None: is a `return` missing?")
        if not any(isinstance(leaf, Node) for leaf in leaves(result)):
            raise TypeError(
                "there is nothing to check: f returned plain numbers, with no graph behind them. "
                "Build it from minigraph's ops, or pass its gradient function as grad="
            )
        return _floats(leaves(result)), list(sources.values())

    def results(self, point: Array) -> list[Array]:
        """The function's results at another point."""
        arrays = self.layout.inputs(point)
        outputs, sources = self._call(arrays)
        if self.narrow:  # f casts to a narrower type
            return Replay(outputs, sources).results(arrays)
        return [output.raw for output in outputs]


def _floats(results: Sequence[Any]) -> list[Node]:
    return [node for node in map(as_node, results) if node.dtype.kind == "f"]
