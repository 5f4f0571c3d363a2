"""`a *= 2` on a node makes a new node, where NumPy would have changed the array itself.

The two agree as long as the old entries are never read again, under any name or through any
view. So the entries that NumPy would have overwritten are marked, and reading one is refused.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from .arrays import AnyNode, Array, NodeBase, to_host
from .errors import GraphError
from .kinds import Kind
from .notes import notes_on
from .tracing import TRACES, leads_to

N = TypeVar("N")

READING_HISTORY: ContextVar[bool] = ContextVar("reading_history", default=False)
"""True while the library goes through a graph: a rule is meant to read the old values."""


@dataclass(eq=False, slots=True)
class _Memory:
    """One array and all its views."""

    born: int  # when the array was made
    overwritten: Array = None  # a mask of the array's entries, once some are
    operator: str = ""


def _memory_of(node: AnyNode) -> _Memory:
    notes = notes_on(node)
    memory = notes.memory = notes.memory or _Memory(node.born)
    return memory


def view_of(view: N) -> N:
    """Record that in NumPy this node would be a view of its first input, and return it."""
    node: AnyNode = view
    if node.raw.ndim and node.inputs[0].raw.ndim:
        notes = notes_on(node)
        notes.memory, notes.is_view = _memory_of(node.inputs[0]), True
    return view


def _mask(node: AnyNode) -> Array:
    """The node's overwritten entries: the same view of the mask as it is of the array.

    Each view keeps its own, or `v = v[1:]` in a loop would go back through all before it.
    """
    memory, views = node.notes.memory, []
    while node.notes.is_view and not _is_part_of(node.notes.mask, memory.overwritten):
        views.append(node)
        node = node.inputs[0]
    if memory.overwritten is None:
        memory.overwritten = np.zeros(node.shape, bool, "F" if node.raw.flags.f_contiguous else "C")
    mask = node.notes.mask if node.notes.is_view else memory.overwritten
    for view in reversed(views):
        mask = view.notes.mask = _moved(mask, view.op, view.inputs, view.params)
    return mask


def _is_part_of(mask: Array, whole: Array) -> bool:
    """A copy, such as a diagonal's mask, would miss later marks."""
    return mask is not None and whole is not None and np.may_share_memory(mask, whole)


def _viewed_as(node: AnyNode, whole: Array) -> Array:
    if not node.notes.is_view:
        return whole
    return _moved(_viewed_as(node.inputs[0], whole), node.op, node.inputs, node.params)


def _moved(mask: Array, op: Any, inputs: tuple[AnyNode, ...], params: dict[str, Any]) -> Array:
    return op.forward(mask, *(to_host(index.raw)[()] for index in inputs[1:]), **params)


def was_overwritten(node: AnyNode) -> bool:
    """Whether NumPy would have changed any of this node's entries since it was made."""
    memory = node.notes and node.notes.memory
    return memory is not None and memory.overwritten is not None and bool(_mask(node).any())


def refuse_if_overwritten(node: AnyNode) -> None:
    """Raise if NumPy would hold other numbers than this node does."""
    if node.notes and not READING_HISTORY.get() and was_overwritten(node):
        symbol = node.notes.memory.operator
        raise GraphError(
            f"in NumPy, an earlier `{symbol}=` would have changed this array ({node.label}) in "
            f"place, but a node keeps its value: write b = a {symbol} ... and go on with b"
            + (f", or p.value = p.value {symbol} ... to change a variable" * node.is_variable)
        )


def refuse_overwritten_input(
    source: AnyNode, op: Any, inputs: tuple[AnyNode, ...], params: dict[str, Any]
) -> None:
    """Raise if this call would read an overwritten entry. Taking a view reads none yet."""
    only_picks = op.kind is Kind.INDEX or (op.kind is Kind.LAYOUT and op.name == "transpose")
    if only_picks and source is inputs[0]:
        mask = _mask(source)
        picked = _moved(mask, op, inputs, params)
        if np.may_share_memory(mask, picked) or not picked.any():
            return
    refuse_if_overwritten(source)


def _is_training_step(node: AnyNode, other: Any) -> bool:
    """`p -= 0.1 * gradient`, with or without a decay in p, as against `total = w; total += v`."""
    if not isinstance(other, NodeBase):
        return True
    if leads_to(other, lambda x: x.op and x.op.name == "argument" and x.inputs[0] is node):
        return True  # the gradient comes from a transform
    return node.raw_grad is not None and not leads_to(
        other, lambda x: x.is_variable and x is not node
    )


def _refuse_if_shared(node: AnyNode, symbol: str) -> None:
    """In a loop, each example would see what the one before did to an array from outside."""
    born = _memory_of(node).born
    for trace in TRACES.get():
        if trace.mapping and all(born < example.born for example in trace.inputs):
            raise GraphError(
                f"{trace.name} cannot map `{symbol}=` on an array that the examples share: "
                "return each example's part, and combine them afterwards"
            )


def in_place(symbol: str, operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """The method for `a <symbol>= b`."""

    def update(node: AnyNode, other: Any) -> AnyNode:
        if node.is_variable and _is_training_step(node, other):
            raise GraphError(
                f"p {symbol}= ... makes a new node and leaves {node.label} as it was: "
                f"write p.value = p.value {symbol} ... to change a variable"
            )
        result = operation(node, other)
        if not node.shape or READING_HISTORY.get():  # NumPy's scalars are never changed either
            return result
        _refuse_if_shared(node, symbol)
        memory = _memory_of(node)
        memory.operator = symbol
        if not (mask := _mask(node)).flags.writeable:
            raise ValueError(f"`{symbol}=` on a view that is read-only in NumPy: copy it first")
        mask[...] = True
        if not _is_part_of(mask, whole := memory.overwritten):  # as for a diagonal
            whole.flat[_viewed_as(node, np.arange(whole.size).reshape(whole.shape))] = True
        keeps_type = result.dtype == node.dtype or not node.dtype.kind == result.dtype.kind == "f"
        return result if keeps_type else result.astype(node.dtype)

    return update


class LeafValue(np.ndarray[Any, Any]):
    """A leaf's read-only value. It differs from any array only in what it says to an edit."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        targets = keywords.get("out", inputs[:1] if method == "at" else ())
        for target in targets:
            _refuse_edit(target)
        if "out" in keywords:
            keywords["out"] = tuple(map(_plain, targets))
        return getattr(ufunc, method)(*map(_plain, inputs), **keywords)

    def __setitem__(self, key: Any, value: Any) -> None:
        _refuse_edit(self)
        super().__setitem__(key, value)

    def copy(self, order: Any = "C") -> Any:
        """An ordinary array, free to be edited."""
        return _plain(self).copy(order)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _plain(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(_plain(self))


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if type(value) is LeafValue else value


def _refuse_edit(target: Any) -> None:
    if type(target) is LeafValue and not target.flags.writeable:
        raise ValueError(
            "a node's value is read-only: assign a whole new one, as in w.value = w.value - step"
        )
