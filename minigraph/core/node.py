"""The node: one value, and a record of how it was computed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import sweeps
from .arrays import Array, as_float, private_copy, sealed, to_device_of
from .errors import GraphError
from .operators import OPS, Operators
from .sweeps import tick
from .tracing import GROUP, TRACES, refuse_if_compiling, refuse_to_cut

if TYPE_CHECKING:
    from .primitive import Primitive


def _in_place(symbol: str, name: str) -> Callable[[Node, Any], Node]:
    """`p -= step` can only rebind the name p, so in a training loop it would train nothing."""

    def update(self: Node, other: Any) -> Node:
        if self.is_variable and not isinstance(other, Node):
            raise GraphError(
                f"p {symbol}= ... makes a new node and leaves {self.label} as it was: "
                f"write p.value = p.value {symbol} ... to change a variable"
            )
        result: Node = OPS[name](self, other)
        return result

    return update


class Node(Operators):
    """A scalar or a tensor in a graph. Make leaves with `variable` and `constant`.

    `op` applied to the values of `inputs`, with the keywords `params`, gave `value`.
    The engine reads `raw` and `raw_grad`; the public `value` and `grad` add the guards.
    """

    __slots__ = (
        *("op", "params", "name", "is_variable", "group", "_first", "_second", "_inputs"),
        *("raw", "raw_grad", "born", "changed", "swept", "__weakref__"),
    )
    adapts: ClassVar[bool] = False  # True if it takes its partner's float type, as 0.5 does
    _first: Node
    _second: Node
    swept: int  # when backward() last set a variable's gradient

    def __init__(
        self, value: Array, op: Primitive | None, inputs: tuple[Node, ...], params: dict[str, Any]
    ) -> None:
        self.op = op
        # Most nodes have two inputs. Holding those without a tuple halves the number of objects
        # that Python's garbage collector must walk, which is a third of a scalar graph's time.
        self._inputs: tuple[Node, ...] | None = None
        if len(inputs) == 2:
            self._first, self._second = inputs
        else:
            self._inputs = inputs
        self.params = params
        self.name: str | None = None
        self.is_variable = False
        self.group = GROUP.get()
        self.raw = value
        self.raw_grad: Array = None
        self.born = self.changed = tick()

    @property
    def inputs(self) -> tuple[Node, ...]:
        """The nodes that this one was computed from."""
        return (self._first, self._second) if self._inputs is None else self._inputs

    @property
    def value(self) -> Array:
        """The number or the read-only array. Assign to a leaf's value to move it."""
        if TRACES.get():
            refuse_to_cut(self, ".value")
        return self.raw

    @value.setter
    def value(self, value: Any) -> None:
        refuse_if_compiling("an assignment", "return the new value, and assign it outside")
        if self.op is not None:
            raise GraphError(f"{self.label} is computed: assign to a leaf, then call forward()")
        given = to_device_of(private_copy(value), self.raw)
        if given.shape != self.shape:
            raise ValueError(f"{self.label} has shape {self.shape}, and cannot take {given.shape}")
        with np.errstate(all="ignore"):
            new = given if given.dtype == self.dtype else sealed(given.astype(self.dtype))
        if self.dtype.kind != "f" and (new != given).any():
            raise ValueError(f"{self.label} holds {self.dtype}, which cannot keep the new value")
        self.raw, self.raw_grad, self.changed = new, None, tick()

    @property
    def grad(self) -> Array:
        """The slope of the last `backward()`'s output with respect to this node, or None."""
        refuse_if_compiling(".grad", "compile mg.grad(f) or mg.value_and_grad(f)")
        return self.raw_grad

    @grad.setter
    def grad(self, gradient: Array) -> None:
        refuse_if_compiling("an assignment", "return the gradient, and assign it outside")
        self.raw_grad = gradient

    def backward(self, upstream: Any = None) -> None:
        """Set `.grad`, afresh, on every node of this graph that depends on a variable.

        >>> x = mg.variable(3.0)
        >>> (x * x).backward()
        >>> print(x.grad)
        6.0
        """
        if TRACES.get():
            refuse_if_compiling("backward()", "compile mg.grad(f) or mg.value_and_grad(f)")
            refuse_to_cut(self, "backward()")
        sweeps.backward(self, upstream)

    def forward(self) -> Node:
        """Bring the graph up to date with the values that its leaves have now."""
        refuse_if_compiling("forward()", "build the graph inside the compiled function")
        sweeps.forward(self)
        return self

    def nodes(self) -> NodeList:
        """Every node of this graph, each after its inputs."""
        return NodeList(sweeps.in_order([self]))

    def variables(self) -> NodeList:
        """The variables of this graph, oldest first."""
        return NodeList(node for node in self.nodes() if node.is_variable)

    def named(self, name: str) -> Node:
        """Give this node a name for pictures and messages, and return it."""
        self.name = name
        return self

    def passes_gradient_to(self, i: int) -> bool:
        """Whether input `i` has a rule. A whole number or a truth value has no slope."""
        return self.op is not None and self.op.rules[i] is not None and self.raw.dtype.kind == "f"

    @property
    def label(self) -> str:
        """What messages call this node. Quoting the name makes control characters harmless."""
        kind = self.op.name if self.op else "variable" if self.is_variable else "constant"
        return f"{kind} {self.name!r}" if self.name else kind

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        shape: tuple[int, ...] = self.raw.shape
        return shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        dtype: np.dtype[Any] = self.raw.dtype
        return dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.raw.shape)

    @property
    def size(self) -> int:
        """The number of entries."""
        return int(self.raw.size)

    def item(self) -> Any:
        """The only entry, as a Python number."""
        refuse_to_cut(self, ".item()")
        return self.raw.item()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar node has no length and no entries to go through")
        return self.shape[0]

    def __iter__(self) -> Iterator[Node]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        refuse_if_compiling("a Python `if` on a node", "use mg.where(condition, a, b)", self)
        return bool(self.raw)

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        if not self.shape:
            return format(self.raw.item(), spec)
        entries = np.array(self.raw.tolist())
        return np.array2string(entries, formatter={"all": lambda entry: format(entry, spec)})

    def __repr__(self) -> str:
        grad = "" if self.raw_grad is None else f", grad={self.raw_grad!s}"
        return f"Node({self.label}, value={self.raw!s}{grad})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.op is not None:
            raise TypeError("only leaves can be copied or pickled: keep the node's .value")
        return variable if self.is_variable else constant, (self.value, self.name)

    __iadd__, __isub__ = _in_place("+", "add"), _in_place("-", "subtract")
    __imul__, __itruediv__ = _in_place("*", "multiply"), _in_place("/", "divide")


class NodeList(list[Node]):
    """A list that finds nodes by identity, where a plain one would compare their values."""

    def __contains__(self, node: object) -> bool:
        return any(node is other for other in self)

    def index(self, node: Node, *bounds: Any) -> int:
        """The position of this very node."""
        return [id(other) for other in self].index(id(node), *bounds)


def constant(value: Any, name: str | None = None) -> Node:
    """A leaf that gets no gradient. It holds a copy, so wrap big data once and reuse it."""
    node = Node(private_copy(value), None, (), {})
    node.name = name
    return node


def variable(value: Any, name: str | None = None) -> Node:
    """A leaf that gets a gradient. Integers become float64.

    >>> mg.variable([1, 2], name="w")
    Node(variable 'w', value=[1. 2.])
    """
    node = constant(value, name)
    node.raw, node.is_variable, node.swept = as_float(node.raw), True, 0
    return node
