"""The primitive: a NumPy function, and a derivative rule for each of its inputs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy import float64

from .arrays import QUIET, Array, on_device, private_copy, sealed, to_device_of
from .errors import GraphError
from .node import Node, constant
from .tracing import TRACES

Rule: TypeAlias = Callable[..., Array]
"""`rule(upstream, out, *inputs, **params)` gives the part of the gradient due to one input."""


NO_PARAMS: dict[str, Any] = {}  # shared, since most nodes have none


@dataclass(frozen=True)
class Variadic:
    """One `rule(i, upstream, out, *inputs)` for any number of inputs, indexed like a tuple."""

    rule: Rule | None
    only_first: bool = False  # whether the other inputs are indices, which have no gradient

    def __getitem__(self, i: int) -> Rule | None:
        if self.rule is None or (i and self.only_first):
            return None
        return functools.partial(self.rule, i)


class Primitive:
    """An op with rules of its own. Calling it computes a value and records a node."""

    def __init__(
        self,
        name: str,
        forward: Callable[..., Array],
        rules: tuple[Rule | None, ...] | Variadic,
        pooled_rule: Rule | None = None,
    ) -> None:
        self.name, self.forward, self.rules = name, forward, rules
        self.arity = len(rules) if isinstance(rules, tuple) else None
        self.has_all_rules = all(rules[i] for i in range(self.arity or 2))
        # `pooled_rule(input, [(upstream, params), ...])` serves many uses of one input at once.
        # Indexing has one, since x[0], x[1]... would each fill an array as large as x.
        self.pooled_rule = pooled_rule

    def __call__(self, *inputs: Any, **params: Any) -> Node:
        """Apply the op to nodes, or to anything that can become a constant."""
        if len(inputs) != self.arity and self.arity is not None:
            raise TypeError(f"{self.name} takes {self.arity} input(s), got {len(inputs)}")
        values = []
        for source in inputs:
            if type(source) is not Node:
                inputs = as_nodes(*inputs)
                values = [node.raw for node in inputs]
                break
            values.append(source.raw)
        params = self._settled(params) if params else NO_PARAMS
        return Node(self.compute(values, params), self, inputs, params)

    def between(self, x: Any, y: Any) -> Node:
        """`self(x, y)` for an operator, with a short cut for graphs of single numbers."""
        if type(y) is not Node:
            if type(y) not in (float, int) or type(x) is not Node or type(x.raw) is not float64:
                return self(x, y)
            y = Node(float64(y), None, (), NO_PARAMS)
        elif type(x) is not Node:
            if type(x) not in (float, int) or type(y.raw) is not float64:
                return self(x, y)
            x = Node(float64(x), None, (), NO_PARAMS)
        value = QUIET.copy().run(self.forward, x.raw, y.raw)
        return Node(value if type(value) is float64 else sealed(value), self, (x, y), NO_PARAMS)

    def compute(self, values: Sequence[Array], params: dict[str, Any]) -> Array:
        """The forward function on plain values."""
        context = QUIET.copy()
        if traces := TRACES.get():  # so that .value is guarded in there too
            context.run(TRACES.set, traces)
        value = context.run(self.forward, *values, **params)
        if not isinstance(value, Node):
            return sealed(value)
        # It used mg ops, which is fine so long as they hide no dependence from the rules.
        if value.variables() or any(trace.reaches(value) for trace in traces):
            raise GraphError(f"{self.name!r} uses a node that is not one of its inputs: pass it in")
        return value.raw

    def within_rule(self, *inputs: Array, **params: Any) -> Array:
        """Act as NumPy's own functions do in a rule: arrays give an array, nodes a node."""
        if Node in map(type, inputs):
            return self(*inputs, **params)
        return self.forward(*inputs, **params)

    def apply_rule(
        self, i: int, upstream: Array, out: Array, inputs: Sequence[Array], params: dict[str, Any]
    ) -> Array:
        """Run input `i`'s rule, and check what it gives."""
        rule: Any = self.rules[i]
        return self.checked(rule(upstream, out, *inputs, **params), i, out, inputs[i])

    def checked(self, part: Any, i: int, out: Array, source: Array) -> Array:
        """A rule's result, which must have its input's shape or, if that was broadcast, `out`'s."""
        if type(part) is not type(source):
            part = self._same_kind(part, source)
        shape = source.shape
        if part.shape != shape and not (part.shape == out.shape and _stretches(shape, out.shape)):
            raise GraphError(
                f"the rule of {self.name!r} for input {i} returned shape {part.shape}, "
                f"but that input has shape {shape}"
            )
        return part

    def _same_kind(self, part: Any, source: Array) -> Array:
        """A rule may answer arrays with a node (mg.exp for np.exp), or nodes with an array."""
        if part is None:
            raise GraphError(f"a rule of {self.name!r} returned None: is a `return` missing?")
        if isinstance(source, Node):
            return as_node(part)
        return part.raw if isinstance(part, Node) else sealed(part)

    def _settled(self, params: dict[str, Any]) -> dict[str, Any]:
        """Keywords are recorded as they are, so none may be a node or change later."""
        for key, value in params.items():
            if type(self.forward) is np.ufunc:
                raise TypeError(f"{self.name} has no keyword {key!r} in minigraph")
            if isinstance(value, Node):
                raise TypeError(f"{self.name} got a node as keyword {key!r}: pass it by position")
            if type(value) is np.ndarray:
                params[key] = private_copy(value)
        return params

    def __repr__(self) -> str:
        return f"Primitive({self.name!r})"


def primitive(
    name: str, forward: Callable[..., Array], *rules: Rule | None, variadic: bool = False
) -> Primitive:
    """Define an op by its forward function and one rule per input (None for no gradient).

    A rule is `rule(upstream, out, *inputs, **params)`. With `variadic=True` the op takes any
    number of inputs and has one `rule(i, upstream, out, *inputs, **params)`. Written with
    operators and `np.*` calls, a rule serves every order of derivative, the compiler and CuPy.

    >>> cube = mg.primitive("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)
    >>> print(mg.grad(cube)(2.0), mg.grad(mg.grad(cube))(1.0))
    12.0 6.0
    """
    if not rules or (variadic and len(rules) > 1):
        wanted = "one rule for all its inputs" if variadic else "a rule, or None, for each input"
        raise TypeError(f"primitive {name!r} needs {wanted}")
    if not callable(forward) or not all(rule is None or callable(rule) for rule in rules):
        raise TypeError(f"the forward function and the rules of {name!r} must be functions")
    return Primitive(name, forward, Variadic(rules[0]) if variadic else rules)


def _stretches(shape: tuple[int, ...], wider: tuple[int, ...]) -> bool:
    """Whether broadcasting can take `shape` to `wider`."""
    last = wider[len(wider) - len(shape) :]
    return len(shape) <= len(wider) and (
        shape == last or all(size in (1, other) for size, other in zip(shape, last, strict=True))
    )


def as_node(operand: Any) -> Node:
    """A node as it is, and anything else as a constant."""
    return operand if isinstance(operand, Node) else constant(operand)


def as_nodes(*operands: Any) -> tuple[Node, ...]:
    """Make nodes of one op's operands.

    Python numbers take the type of the rest, so float32 stays float32, and host arrays join
    the rest on their GPU.
    """
    nodes, types, numbers, device = list(operands), [], [], None
    for i, operand in enumerate(operands):
        kind = type(operand)
        if kind is float or kind is int or (kind is not Node and getattr(kind, "adapts", False)):
            numbers.append(i)
            types.append(0 if kind is int else 0.0)
        else:
            nodes[i] = node = as_node(operand)
            types.append(node.raw.dtype)
            device = node.raw if on_device(node.raw) else device
    if device is not None:
        for operand, node in zip(operands, nodes, strict=True):
            if node is not operand and node.ndim:
                node.raw = to_device_of(node.raw, device)
    if numbers:
        dtype = _common_type(*types)
        for i in numbers:
            nodes[i] = _number(operands[i], dtype)
    return tuple(nodes)


_common_type = functools.lru_cache(typed=True)(np.result_type)


def _number(number: Any, dtype: np.dtype[Any]) -> Node:
    if isinstance(number, Node):
        return number if number.dtype == dtype else number.astype(dtype)
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
        dtype = np.dtype(np.int64)  # as in bytes / 256
    return Node(QUIET.copy().run(dtype.type, number), None, (), NO_PARAMS)
