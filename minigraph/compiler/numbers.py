"""Nodes that stand for Python's own numbers while a function is traced.

A Python float leaves float32 as it is, and so does any arithmetic among Python numbers. A
float64 node would widen it, and the compiled function would then differ from the plain one.
"""

from collections.abc import Callable
from typing import Any

from ..core import Node


class LiveFloat(Node):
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
