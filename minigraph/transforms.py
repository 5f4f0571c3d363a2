"""Functions of functions: each records a call of f, and sweeps back through it.

They nest because a sweep can build its gradients as nodes, which an outer transform then
differentiates like any others.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import ops
from .containers import leaves, matching_leaves, rebuild
from .core import Array, Gradients, Node, Sweep, as_node, as_nodes, in_order, tick
from .core.arrays import all_finite, fit_to_input, sealed, to_device_of
from .core.guards import checked_sweep, refuse_stale, warn_non_finite
from .core.tracing import TRACES, Trace, compilation
from .ops.elementwise import argument, floats

Function = Callable[..., Any]
Argnums = int | Sequence[int]


class _Recording:
    """One call of f, with the graph from the chosen arguments to its results."""

    def __init__(self, f: Function, argnums: Argnums, args: Sequence[Any], keywords: Any) -> None:
        started, positions = tick(), _positions(argnums, len(args))
        chosen = tuple(args[i] for i in positions)
        self.arguments = chosen if np.iterable(argnums) else chosen[0]
        # Fresh nodes keep this derivative apart from any other use of the same values.
        self.inputs = [argument(floats(leaf)) for leaf in leaves(chosen)]
        traced = dict(zip(positions, rebuild(chosen, self.inputs), strict=True))
        self.trace = Trace(set(self.inputs))
        with self.trace.running():
            self.result = f(*(traced.get(i, arg) for i, arg in enumerate(args)), **keywords)
        if self.result is None:
            raise TypeError("the function returned None: is a `return` missing?")
        self.outputs = [floats(leaf) for leaf in leaves(self.result)]
        # Plain results would cut any graph that goes on outside this call.
        given = {leaf for leaf in leaves((args, keywords)) if isinstance(leaf, Node)}
        for since in (started, 0):  # what is older than the call matters only if that is in doubt
            self.order = in_order(self.outputs, since)
            outside = (node.is_variable or node in given for node in self.order)
            self.symbolic = bool(TRACES.get()) or any(outside)
            if self.symbolic:
                break
        self.sweep = Sweep(self.order, self.inputs, self.symbolic)
        self.reported = False

    def value(self) -> Any:
        """What f returned."""
        outputs = self.outputs if self.symbolic else [plain(node) for node in self.outputs]
        return rebuild(self.result, outputs)

    def pull(self, upstreams: Sequence[Any]) -> list[Array]:
        """The gradient of each input, from an upstream gradient for each output."""
        sweep = self.sweep
        if not self.symbolic and any(isinstance(upstream, Node) for upstream in upstreams):
            sweep = Sweep(self.order, self.inputs, symbolic=True)
        seeds: Gradients = {}
        for output, upstream in zip(self.outputs, upstreams, strict=True):
            if upstream is not None:
                seed = sweep.view(_shaped_like(output, upstream, "the upstream gradient"))
                seeds[output] = seeds[output] + seed if output in seeds else seed
        found = self._sweep(sweep, seeds)
        grads = [found[x] if x in found else np.zeros_like(sweep.view(x)) for x in self.inputs]
        return grads if sweep.symbolic else [sealed(grad).copy() for grad in grads]

    def _sweep(self, sweep: Sweep, seeds: Gradients) -> Gradients:
        compiling = compilation()
        if compiling and not compiling.checked:
            found = sweep.run(seeds, keep_all=True)
        else:
            start = tick()
            found, finding = checked_sweep(sweep, seeds, keep_all=compiling is not None)
            if finding:
                self._report(self._explained(finding), range(start, tick()))
        if compiling:
            compiling.watched += [*seeds, *(found[x] for x in self.inputs if x in found)]
            compiling.gradients += found.items()
        return found

    def _explained(self, finding: Any) -> Any:
        """If the blamed node is a step of an inner sweep, that sweep's own account is clearer."""
        inner = (cause for cause, time in self.trace.problems if finding.node.born in time)
        return next(inner, finding)

    def _report(self, finding: object, time: range) -> None:
        """Pass a finding on to the enclosing transform. The outermost one warns, once."""
        if traces := TRACES.get():
            traces[-1].problems += [*self.trace.problems, (finding, time)]
            self.trace.problems.clear()
        elif not self.reported:
            warn_non_finite(finding)
        self.reported = True

    def report_inner(self) -> None:
        """Report what an inner transform met, even if it did not show in this one's result."""
        if self.trace.problems and not self.reported:
            self._report(*self.trace.problems[0])


def plain(node: Node) -> Array:
    """A node's value as an array of the caller's own."""
    return node.raw.copy()


def _positions(argnums: Argnums, count: int) -> list[int]:
    numbers = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if not all(-count <= i < count for i in numbers):
        raise TypeError(f"argnums={argnums}, but the call has {count} positional argument(s)")
    if len({i % count for i in numbers}) < len(numbers):
        raise ValueError(f"argnums={argnums} names an argument twice")
    return [i % count for i in numbers]


def _shaped_like(node: Node, given: Any, what: str) -> Node:
    other = as_nodes(node, given)[1]
    if other.shape != node.shape:
        raise ValueError(f"{what} has shape {other.shape}, and needs shape {node.shape}")
    if other is not given:
        other.raw = to_device_of(other.raw, node.raw)
    return as_node(fit_to_input(other, node))


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """Make a function that gives both f's value, which is a scalar, and its gradient.

    >>> print(*mg.value_and_grad(lambda x: x**3)(2.0))
    8.0 12.0
    """

    @functools.wraps(f, updated=())
    def both(*args: Any, **keywords: Any) -> tuple[Any, Any]:
        call = _Recording(f, argnums, args, keywords)
        if isinstance(call.result, tuple | list | dict) or call.outputs[0].shape:
            shaped = isinstance(call.result, Node | np.ndarray)
            got = f"shape {call.result.shape}" if shaped else f"a {type(call.result).__name__}"
            raise ValueError(
                f"a gradient needs a scalar result, and the function returned {got}: "
                "reduce it with mg.sum or mg.mean, or use mg.jacobian"
            )
        return call.value(), rebuild(call.arguments, call.pull([1.0]))

    return both


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """Make the gradient of a scalar function, with respect to one argument or a tuple of them.

    >>> mg.grad(lambda x: np.sum(x**2))([1.0, 2.0])
    array([2., 4.])
    """
    both = value_and_grad(f, argnums)
    return functools.wraps(f, updated=())(lambda *args, **keywords: both(*args, **keywords)[1])


def vjp(f: Function, *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """f's value, and the function from an upstream gradient to a gradient for each argument.

    >>> value, pullback = mg.vjp(lambda x, y: x * y, 2.0, 3.0)
    >>> print(value, *pullback(10.0))
    6.0 30.0 20.0
    """
    call = _Recording(f, range(len(args)), args, {})

    def pullback(upstream: Any) -> tuple[Any, ...]:
        refuse_stale(call.order)
        call.reported = False
        upstreams = matching_leaves(call.result, upstream, "the upstream gradient")
        return tuple(rebuild(args, call.pull(upstreams)))

    return call.value(), pullback


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """f's value at `primals`, and its slope along `tangents`. Both are tuples of arguments.

    >>> print(*mg.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0)))
    6.0 3.0
    """
    if not isinstance(primals, tuple | list):
        raise TypeError("primals must be a tuple with one entry for each argument: (x,)")
    call = _Recording(f, range(len(primals)), tuple(primals), {})
    given = matching_leaves(tuple(primals), tangents, "tangents")
    directions = [_shaped_like(x, v, "a tangent") for x, v in zip(call.inputs, given, strict=True)]
    # The pullback u -> uᵀJ is linear, so pulling v back through it gives Jv, whatever u is.
    ones = [ops.ones_like(output) for output in call.outputs]
    transposed = _Recording(lambda *us: tuple(call.pull(us)), range(len(ones)), ones, {})
    slopes = transposed.pull(directions)
    if call.symbolic or any(isinstance(v, Node) for v in given):
        call.symbolic = True
    else:
        slopes = [plain(as_node(slope)) for slope in slopes]
    if not all(all_finite(output.raw) for output in call.outputs):
        transposed.report_inner()
    return call.value(), rebuild(call.result, slopes)


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """Make the function that gives every slope of f, with shape result.shape + argument.shape.

    It takes one backward sweep for each entry of the result.

    >>> mg.jacobian(lambda x: x * x[0])([2.0, 3.0])
    array([[4., 0.],
           [3., 2.]])
    """

    @functools.wraps(f, updated=())
    def slopes(*args: Any, **keywords: Any) -> Any:
        return _jacobians(_Recording(f, argnums, args, keywords))

    return slopes


def _jacobians(call: _Recording) -> Any:
    blocks = (_jacobian_of(call, k) for k in range(len(call.outputs)))
    return rebuild(call.result, (rebuild(call.arguments, block) for block in blocks))


def _jacobian_of(call: _Recording, k: int) -> list[Array]:
    """The slopes of output k with respect to each input."""
    output, rows = call.outputs[k], []
    for entry in range(output.size):
        one_hot = (np.arange(output.size) == entry).reshape(output.shape).astype(output.dtype)
        rows.append(call.pull([one_hot if i == k else None for i in range(len(call.outputs))]))
    blocks = []
    for i, x in enumerate(call.inputs):
        shape = output.shape + x.shape
        if rows:
            blocks.append(np.stack([row[i] for row in rows]).reshape(shape))
        else:
            blocks.append(np.zeros_like(call.sweep.view(x), shape=shape))
    return [b[()] if isinstance(b, np.ndarray) and not b.shape else b for b in blocks]


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """Make the function that gives f's second derivatives.

    >>> mg.hessian(lambda x: x[0] ** 2 * x[1])([1.0, 3.0])
    array([[6., 2.],
           [2., 0.]])
    """

    @functools.wraps(f, updated=())
    def curvatures(*args: Any, **keywords: Any) -> Any:
        call = _Recording(jacobian(f, argnums), argnums, args, keywords)
        result = _jacobians(call)
        call.report_inner()
        return result

    return curvatures


def hvp(f: Function) -> Function:
    """Make `(x, v, *args) -> Hessian(x) @ v`, at the cost of a few gradients.

    >>> mg.hvp(lambda x: np.sum(x**3))([1.0, 2.0], [1.0, 0.5])
    array([6., 6.])
    """

    def product(x: Any, v: Any, *args: Any, **keywords: Any) -> Any:
        call = _Recording(grad(f), 0, (x, *args), keywords)  # the Hessian is symmetric: Hv = vᵀH
        result = rebuild(x, call.pull(matching_leaves(x, v, "v")))
        call.report_inner()
        return result

    return product
