"""How `a * b`, `a.sum()` and `np.exp(a)` reach their ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from .node import Node

OPS: dict[str, Callable[..., Any]] = {}
"""Each op under its NumPy name. `ops/` fills this table, so `core/` need not import it."""


def _method(name: str) -> Callable[..., Node]:
    return lambda self, *args, **keywords: OPS[name](self, *args, **keywords)


def _left(name: str) -> Callable[[Any, Any], Node]:
    return lambda self, other: OPS[name](self, other)


def _right(name: str) -> Callable[[Any, Any], Node]:
    return lambda self, other: OPS[name](other, self)


def _equality(name: str) -> Any:
    """`node == None` and `node == "auto"` are plain False, as they are for any object."""
    return lambda self, other: (
        NotImplemented if other is None or isinstance(other, str) else OPS[name](self, other)
    )


def _counterpart(name: str) -> Callable[..., Any]:
    if name not in OPS:
        raise TypeError(
            f"{name} has no counterpart in minigraph: compose it from other ops, define it with "
            "mg.primitive, or call it on .value if it needs no gradient"
        )
    return OPS[name]


class Operators:
    """The part of a node that makes it look like a NumPy array."""

    __slots__ = ()
    __pandas_priority__ = 5000  # above a DataFrame's, so that `frame * node` comes here

    __add__, __radd__ = _left("add"), _right("add")
    __sub__, __rsub__ = _left("subtract"), _right("subtract")
    __mul__, __rmul__ = _left("multiply"), _right("multiply")
    __truediv__, __rtruediv__ = _left("divide"), _right("divide")
    __floordiv__, __rfloordiv__ = _left("floor_divide"), _right("floor_divide")
    __mod__, __rmod__ = _left("remainder"), _right("remainder")
    __pow__, __rpow__ = _left("power"), _right("power")
    __matmul__, __rmatmul__ = _left("matmul"), _right("matmul")
    __and__, __rand__ = _left("bitwise_and"), _right("bitwise_and")
    __or__, __ror__ = _left("bitwise_or"), _right("bitwise_or")
    __xor__, __rxor__ = _left("bitwise_xor"), _right("bitwise_xor")
    __lt__, __le__ = _left("less"), _left("less_equal")
    __gt__, __ge__ = _left("greater"), _left("greater_equal")
    __eq__, __ne__ = _equality("equal"), _equality("not_equal")
    __hash__ = object.__hash__  # `==` builds a node, so sets and dicts go by identity
    __neg__, __pos__ = _method("negative"), _method("positive")
    __abs__, __invert__ = _method("abs"), _method("invert")
    __getitem__ = _left("getitem")

    sum, mean, prod = _method("sum"), _method("mean"), _method("prod")
    var, std, cumsum = _method("var"), _method("std"), _method("cumsum")
    max, min, any, all = _method("max"), _method("min"), _method("any"), _method("all")
    argmax, argmin, argsort = _method("argmax"), _method("argmin"), _method("argsort")
    ravel, flatten, squeeze = _method("ravel"), _method("ravel"), _method("squeeze")
    swapaxes, repeat, take = _method("swapaxes"), _method("repeat"), _method("take")
    dot, trace, diagonal = _method("dot"), _method("trace"), _method("diagonal")
    astype, copy = _method("astype"), _method("copy")
    clip, round = _method("clip"), _method("round")

    def reshape(self, *shape: Any, order: str = "C") -> Node:
        """The same entries in a new shape, given as a tuple or as separate numbers."""
        return _method("reshape")(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Node:
        """The axes in a new order, given as a tuple or as separate numbers; reversed by default."""
        return _method("transpose")(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> Node:
        """The axes reversed."""
        return self.transpose()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        op = _counterpart(name)
        if keywords:
            advice = ": write a = a + node, not a += node" if "out" in keywords else ""
            raise TypeError(f"{name} on a node cannot take {next(iter(keywords))}={advice}")
        return op(*inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        given = {key: value for key, value in keywords.items() if key != "out" or value is not None}
        return _counterpart(name)(*args, **given)

    # A plain number or array has no history, so each of these would cut the graph in silence.

    def __float__(self) -> NoReturn:
        raise TypeError(
            "turning a node into a number would cut it from its graph: use minigraph's own "
            "functions (mg.exp, not math.exp), or .value for the plain number"
        )

    __int__ = __float__

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "turning a node into an array would cut it from its graph: use mg.stack to join "
            "nodes, mg.constant(array)[node] to index by one, or .value for the plain array"
        )

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError(
            "a node cannot be edited in place: build a new one with mg.where, mg.concatenate "
            "or mg.stack, or give a variable a whole new .value"
        )
