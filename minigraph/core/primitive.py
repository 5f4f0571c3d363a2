"""The primitive: a NumPy function, and a derivative rule for each of its inputs."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from .arrays import Array, beside, on_device, private_copy, sealed
from .errors import GraphError
from .node import Node, constant

Rule: TypeAlias = Callable[..., Array]
"""`rule(upstream, out, *inputs, **params)` gives the part of the gradient due to one input."""

# An inf may be harmless (a branch not taken), so NumPy stays quiet and backward() reports those
# that matter. Running in a saved context does that for a tenth of the cost of `with np.errstate`.
with np.errstate(all="ignore"):
    _QUIET = contextvars.copy_context()


@dataclass(eq=False, repr=False)
class Primitive:
    """An op with rules of its own. Calling it computes a value and records a node."""

    name: str
    forward: Callable[..., Array]
    rules: tuple[Rule | None, ...]
    variadic: bool = False
    # Optional: `pooled_rule(input, [(upstream, params), ...])` serves many uses of one input
    # at once. Indexing has one, since x[0], x[1]... would each fill an array as large as x.
    pooled_rule: Rule | None = field(default=None, kw_only=True)

    def __call__(self, *inputs: Any, **params: Any) -> Node:
        """Apply the op to nodes, or to anything that can become a constant."""
        if len(inputs) != len(self.rules) and not self.variadic:
            raise TypeError(f"{self.name} takes {len(self.rules)} input(s), got {len(inputs)}")
        values = []
        for source in inputs:
            if type(source) is not Node:
                inputs = as_nodes(*inputs)
                values = [node._value for node in inputs]
                break
            values.append(source._value)
        if params:
            params = {key: self._setting(key, value) for key, value in params.items()}
        return Node(self.compute(values, params), self, inputs, params)

    def compute(self, values: Sequence[Array], params: dict[str, Any]) -> Array:
        """The forward function on plain values."""
        value = _QUIET.copy().run(self.forward, *values, **params)
        return value._value if type(value) is Node else sealed(value)  # it may have used mg ops

    def within_rule(self, *inputs: Array, **params: Any) -> Array:
        """Act as NumPy's own functions do in a rule: arrays give an array, nodes a node."""
        if any(isinstance(source, Node) for source in inputs):
            return self(*inputs, **params)
        return self.forward(*inputs, **params)

    def rule(self, i: int) -> Rule | None:
        """The rule that serves input `i`."""
        return self.rules[0 if self.variadic else i]

    def apply_rule(
        self, i: int, upstream: Array, out: Array, inputs: Sequence[Array], params: dict[str, Any]
    ) -> Array:
        """Run input `i`'s rule. What it gives has that input's shape, or the output's."""
        rule: Any = self.rules[0 if self.variadic else i]
        if self.variadic:
            part = rule(i, upstream, out, *inputs, **params)
        else:
            part = rule(upstream, out, *inputs, **params)
        if type(part) is not type(upstream):
            part = self._same_kind(part, upstream)
        shape = inputs[i].shape
        if part.shape != shape and not (part.shape == out.shape and _stretches(shape, out.shape)):
            raise GraphError(
                f"the rule of {self.name!r} for input {i} returned shape {part.shape}, "
                f"but that input has shape {shape}"
            )
        return part

    def _same_kind(self, part: Any, upstream: Array) -> Array:
        """A rule may answer arrays with a node (mg.exp for np.exp), or nodes with an array."""
        if part is None:
            raise GraphError(f"a rule of {self.name!r} returned None: is a `return` missing?")
        if isinstance(upstream, Node):
            return part if isinstance(part, Node) else constant(part)
        return part._value if isinstance(part, Node) else sealed(part)

    def _setting(self, key: str, value: Any) -> Any:
        if isinstance(self.forward, np.ufunc):
            raise TypeError(f"{self.name} has no keyword {key!r} in minigraph")
        if isinstance(value, Node):
            raise TypeError(f"{self.name} got a node as its keyword {key!r}: pass it by position")
        return private_copy(value) if isinstance(value, np.ndarray) else value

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
    return Primitive(name, forward, rules, variadic)


def _stretches(shape: tuple[int, ...], wider: tuple[int, ...]) -> bool:
    """Whether broadcasting can take `shape` to `wider`."""
    pairs = zip(reversed(shape), reversed(wider), strict=False)
    return len(shape) <= len(wider) and all(size in (1, other) for size, other in pairs)


def as_node(operand: Any) -> Node:
    """A node as it is, and anything else as a constant."""
    return operand if isinstance(operand, Node) else constant(operand)


def as_nodes(*operands: Any) -> tuple[Node, ...]:
    """Make nodes of one op's operands.

    Python numbers take the type of the rest, so float32 stays float32, and host arrays join
    the rest on their GPU.
    """
    nodes: list[Any] = list(operands)
    types: list[Any] = []
    numbers, device = [], None
    for i, operand in enumerate(operands):
        if type(operand) in (int, float) or (isinstance(operand, Node) and operand.adapts):
            numbers.append(i)
            types.append(0 if type(operand) is int else 0.0)
        else:
            nodes[i] = node = as_node(operand)
            types.append(node._value.dtype)
            device = node._value if on_device(node._value) else device
    if device is not None:
        for operand, node in zip(operands, nodes, strict=True):
            if node is not operand and node.ndim:
                node._value = beside(node._value, device)
    dtype: Any = np.result_type(*types) if numbers else None
    for i in numbers:
        nodes[i] = _number(operands[i], dtype)
    return tuple(nodes)


def _number(number: Any, dtype: np.dtype[Any]) -> Node:
    if isinstance(number, Node):
        return number if number.dtype == dtype else number.astype(dtype)
    return Node(dtype.type(number), None, (), {})
