"""The side of a node that users touch: its value and gradient, its shape and its name."""

import copy
import math
import operator
from collections.abc import Iterator
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from . import slots
from .arrays import AnyNode, Array, private_copy, read_only, to_device_of, to_host
from .errors import GraphError
from .in_place import LeafValue, refuse_if_overwritten, was_overwritten
from .notes import Notes, notes_on
from .operators import OPS, Operators
from .other_names import explain_other_names
from .text import printable
from .tracing import TRACES, Group, behind, refuse_if_compiling, refuse_to_cut


class NodeList(list[Any]):
    """A list that finds nodes by identity, where a plain one would compare their values."""

    def __contains__(self, node: object) -> bool:
        return any(node is other for other in self)

    def count(self, node: object) -> int:
        """How often this very node is here."""
        return sum(node is other for other in self)

    def index(self, node: object, *bounds: Any) -> int:
        """The position of this very node."""
        return [id(other) for other in self].index(id(node), *bounds)

    def remove(self, node: object) -> None:
        """Take this very node out."""
        del self[self.index(node)]

    def copy(self) -> Any:
        """Another such list."""
        return NodeList(self)

    def __add__(self, other: Any) -> Any:
        return NodeList([*self, *other])

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return NodeList(found) if isinstance(key, slice) else found


class Interface(Operators):
    """What `Node` has besides the chain rule."""

    __slots__ = ("__weakref__", "group", "is_constant", "is_variable", "name", "notes", "swept")

    adapts: ClassVar[bool] = False  # True if it takes its partner's float type, as 0.5 does
    name: str | None
    group: Group | None  # the call of a composite that made it
    is_variable: bool
    is_constant: bool  # made by mg.constant, and not from a plain operand
    notes: Notes | None
    swept: int  # when backward() last set a variable's gradient

    def _read(self: AnyNode, action: str) -> Array:
        """The plain value, unless taking it out of the graph would make a result wrong."""
        if TRACES.get():
            refuse_to_cut(self, action)
        if self.notes and not self.notes.inspected:
            refuse_if_overwritten(self)
        return self.raw

    @property
    def value(self: AnyNode) -> Array:
        """The number or the read-only array. Assign to a leaf's value to move it."""
        raw = self._read(".value")
        return raw.view(LeafValue) if self.is_variable and type(raw) is np.ndarray else raw

    @value.setter
    def value(self: AnyNode, value: Any) -> None:
        refuse_if_compiling("an assignment", "return the new value, and assign it outside")
        if self.op is not None:
            raise GraphError(f"{self.label} is computed: assign to a leaf, then call forward()")
        if self.notes and self.notes.converted:
            raise GraphError(
                "an array was made from this constant, and would not follow it: "
                "build the graph on mg.constant(...) to assign it later"
            )
        given = to_device_of(private_copy(value), self.raw)
        if given.shape != self.shape:
            raise ValueError(f"{self.label} has shape {self.shape}, and cannot take {given.shape}")
        with np.errstate(all="ignore"):
            new = given if given.dtype == self.dtype else read_only(given.astype(self.dtype))
        if self.dtype.kind != "f" and (new != given).sum():
            raise ValueError(f"{self.label} holds {self.dtype}, which cannot keep the new value")
        if self.notes and self.notes.memory:
            self.notes.memory.overwritten = None
        self.assign(new)

    @property
    def grad(self: AnyNode) -> Array:
        """The slope of the last `backward()`'s output with respect to this node, or None."""
        refuse_if_compiling(".grad", "compile mg.grad(f) or mg.value_and_grad(f)")
        return self.raw_grad

    @grad.setter
    def grad(self: AnyNode, gradient: Array) -> None:
        refuse_if_compiling("an assignment", "return the gradient, and assign it outside")
        self.raw_grad = gradient

    def nodes(self: AnyNode) -> list[Any]:
        """Every node of this graph, each after its inputs."""
        nodes = self.history()
        for node in nodes:
            if node.notes:
                node.notes.inspected = True
        return NodeList(nodes)

    def variables(self: AnyNode) -> list[Any]:
        """The variables of this graph, oldest first."""
        return NodeList(node for node in self.history() if node.is_variable)

    def named(self, name: str) -> Self:
        """Give this node a name for pictures and messages, and return it."""
        self.name = name
        return self

    @property
    def label(self: AnyNode) -> str:
        """What messages call this node. Quoting the name makes control characters harmless."""
        kind = "variable" if self.is_variable else "constant"
        kind = printable(self.op.name) if self.op else kind
        return f"{kind} {self.name!r}" if self.name else kind

    @label.setter
    def label(self, text: str) -> None:
        raise AttributeError(f"a node's label follows its name: write node.named({text!r})")

    @property
    def shape(self: AnyNode) -> tuple[int, ...]:
        """The length of each axis."""
        shape: tuple[int, ...] = self.raw.shape
        return shape

    @property
    def dtype(self: AnyNode) -> np.dtype[Any]:
        """The type of the entries."""
        dtype: np.dtype[Any] = self.raw.dtype
        return dtype

    @property
    def ndim(self: AnyNode) -> int:
        """The number of axes."""
        return len(self.raw.shape)

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    def item(self) -> Any:
        """The only entry, as a Python number."""
        return self._read(".item()").item()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar node has no length and no entries to go through")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        # A Series goes by position.
        pick: Any = OPS["getitem"] if self.ndim == 1 else operator.getitem
        return (pick(self, i) for i in range(len(self)))

    def __bool__(self: AnyNode) -> bool:
        refuse_if_compiling("a Python `if` on a node", "use mg.where(condition, a, b)", self)
        refuse_if_overwritten(self)
        return bool(self.raw)

    def __format__(self: AnyNode, spec: str) -> str:
        refuse_if_compiling("a node as text", "format the result outside")
        if not spec:
            return str(self)
        if not (self.notes and self.notes.inspected):
            refuse_if_overwritten(self)
        if not self.shape:
            return format(self.raw.item(), spec)
        entries = to_host(self.raw)
        return np.array2string(entries, formatter={"all": lambda entry: format(entry, spec)})

    def _repr_html_(self) -> str | None:
        return slots.node_html(self)

    def __repr__(self: AnyNode) -> str:
        refuse_if_compiling("a node as text", "format the result outside")
        grad = "" if self.raw_grad is None else f", grad={self.raw_grad!s}"
        when = " before an in-place operator" * was_overwritten(self)
        return f"Node({self.label}, value={self.raw!s}{when}{grad})"

    # A plain number or array has no history. So only what can never change may become one: a
    # result of plain data alone, such as mg.sigmoid(np.linspace(-5, 5)).

    def _converted(self: AnyNode, refusal: str) -> Array:
        fixed = {*behind(self, True, lambda node: node.notes and node.notes.converted)}
        is_traced = any(not fixed.isdisjoint(trace.inputs) for trace in TRACES.get())
        if is_traced or any(node.is_variable or node.is_constant for node in fixed):
            raise TypeError(refusal)
        refuse_if_overwritten(self)
        for node in fixed:
            notes_on(node).converted = True
        return to_host(self.raw)

    def __float__(self) -> float:
        return float(self._converted(_NO_NUMBER))

    def __int__(self) -> int:
        return int(self._converted(_NO_NUMBER))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self._converted(_NO_ARRAY), dtype, copy=copy)

    def __copy__(self: AnyNode) -> Any:
        return copy.deepcopy(self) if self.op is None else self.copy()

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError(
            "a node cannot be edited in place: write node = node.at[index].set(value) or "
            ".add(value), or give a variable a whole new .value"
        )


_NO_NUMBER = (
    "turning a node into a number would cut it from its graph: use minigraph's own functions "
    "(mg.exp, not math.exp), mg.constant(array).at[index].set(node) for array[index] = node, "
    "or .value for the plain number"
)
_NO_ARRAY = (
    "turning a node into an array would cut it from its graph: use mg.stack to join nodes, or "
    ".value for the plain array, as to plot it.\n"
    "  For array.dot(node) write array @ node, or mg.matmul(X, node) if X is pandas or sparse.\n"
    "  For array[node] write mg.constant(array)[node].\n"
    "  For array[index] = node write mg.constant(array).at[index].set(node).\n"
    "  For scipy.stats, scipy.linalg and scipy.special, import them from minigraph.scipy."
)

explain_other_names(Interface)
