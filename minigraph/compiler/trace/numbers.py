"""Nodes that stand for Python's own numbers while a function is traced.

A Python float leaves float32 as it is, and so does any arithmetic among Python numbers. A
float64 node would widen it, and the compiled function would then differ from the plain one.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from ...core import Array, Node
from ...core.tracing import refuse_if_compiling


class _Live(Node):
    __slots__ = ()

    def __hash__(self) -> int:
        """The library keys nodes by identity. In `set(y)` or `table[k]`, the value is meant."""
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("minigraph."):
            way_out = "look it up outside, or index mg.constant(table) with it"
            refuse_if_compiling("a live number as a key of a dict or a set", way_out)
        return object.__hash__(self)


class LiveIntegers(_Live):
    """An argument of whole numbers, such as labels, or one entry of it."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        picked = Node.__getitem__(self, key)
        return picked if picked.shape else _as(LiveIntegers, picked)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))


def live_node(value: Array, is_python_float: bool) -> Node:
    """The node for an argument."""
    return (LiveFloat if is_python_float else LiveIntegers if value.dtype.kind in "iu" else Node)(
        value
    )


class LiveFloat(_Live):
    """A float argument, or arithmetic on one."""

    __slots__ = ()
    adapts = True


class LiveBool(Node):
    """A comparison of such floats. In arithmetic it counts as 0 or 1, so True + True is 2."""

    __slots__ = ()


def _as(kind: type[Node], node: Node) -> Node:
    return kind(node.raw, node.op, node.inputs, node.params)


def _among_numbers(name: str, gives: type[Node]) -> Callable[..., Node]:
    """The operator `name`, whose result is of the kind `gives` if no operand is an array."""
    plain: Callable[..., Node] = getattr(Node, name)

    def operator(*operands: Any) -> Node:
        if not all(type(x) in (bool, int, float, LiveFloat, LiveBool) for x in operands):
            return plain(*operands)
        floats = (_as(LiveFloat, x.astype(float)) if type(x) is LiveBool else x for x in operands)
        return _as(gives, plain(*floats))

    return operator


_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "neg", "pos", "abs"]
for _kind in (LiveFloat, LiveBool):
    for _name in (f"__{side}{op}__" for op in _ARITHMETIC for side in ("", "r", "i")):
        if hasattr(Node, _name):
            setattr(_kind, _name, _among_numbers(_name, LiveFloat))
    for _name in ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__"):
        setattr(_kind, _name, _among_numbers(_name, LiveBool))
