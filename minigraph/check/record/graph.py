"""Make a graph of minigraph's ops from one run of a forward pass.

At a point with nothing special in it, no two numbers that depend on the weights are equal by
chance. So a number is known by its value. That follows it through any list, attribute, view or
edit in place, with no need to watch those.
"""

import contextlib
import copy
import hashlib
import math
import operator
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core import Array, Node, as_node, is_library, primitive, tick, variable
from ...core.containers import has_nodes, leaves, rebuild
from ..numeric import central
from ..values import converted_like, holds_numbers, is_numeric, on_host
from .data import Data
from .entries import MOST_ENTRIES, Entries, unrounded
from .sites import Call, Site

MOST_NODES = 30_000
MOST_MEASURED = 2000  # entries of the inputs of an operation that minigraph has no op for

_NOT_IN_PLACE = {
    operator.iadd: operator.add, operator.isub: operator.sub, operator.imul: operator.mul,
    operator.itruediv: operator.truediv, operator.ipow: operator.pow,
}  # fmt: skip


class Recorder:
    """A watcher of operations, which repeats on nodes each one that depends on the weights.

    Attributes:
        sites: For each node, the operation that has computed it, and then each one that has
            assigned it to a variable, such as the call of the function that it was computed in.
    """

    def __init__(self, names: Sequence[str], arrays: Sequence[Array]) -> None:
        self._arrays: dict[Any, Node] = {}
        self._entries = Entries()
        self._objects: dict[int, tuple[Any, Node]] = {}  # by id. They are kept, so no id is reused.
        self._data = Data()
        self.sites: dict[Node, list[Site]] = {}
        self.weights = list(map(self._kept, map(variable, arrays, names)))

    def __call__(self, site: Site, call: Call, compute: Callable[[], Any]) -> Any:
        """Compute an operation, and make a node for each new number in its result."""
        if call.func in (sum, max, min, math.fsum) and isinstance(call.args[0], Generator | list):
            return site.call(call.func, tuple(call.args[0]), *call.args[1:], **call.keywords)
        function, args = _as_function(call)
        given = args, call.keywords
        nodes = []
        if is_library(function) and len(self._arrays) < MOST_NODES:
            nodes = list(map(self.node_of, leaves(given)))
        start, result = tick(), compute()
        if isinstance(result, Node):  # the code builds a graph of its own
            self._arrays[_key(result.raw)] = result
            if result.born >= start or result in self.sites:  # else it was built before the loop
                self._note(site, result)
            return result
        if has_nodes(nodes):
            things, name = leaves(given), getattr(call.func, "__name__", "function")
            operands = self._data.operands(site, call, things, nodes)
            for k, part in enumerate(leaves(result)):
                if self._is_new(part, nodes):
                    apply = partial(_apply, function, given, k)
                    self._record(name, apply, things, nodes, operands, part)
        else:
            self._data.note(site, call, result)
        self._note(site, self._known(result))
        return result

    def output(self, value: Array) -> Node:
        """The node of a result. A loss may also be the negative of a likelihood in the code."""
        node: Any = self.node_of(value)
        return -self.node_of(-value) if node is None else node  # type: ignore[operator]

    def node_of(self, thing: Any) -> Node | None:
        """The node that has this value, or that can be put together from known entries."""
        node = self._known(thing)
        if node is not None or not _is_float(thing) or np.size(thing) > MOST_ENTRIES:
            return node
        node = self._entries.node_of(on_host(thing))
        return None if node is None else self._kept(node)

    def _known(self, thing: Any) -> Node | None:
        """The node that was made for this very object, or else one that has its value."""
        _, node = self._objects.get(id(thing), (None, None))
        if node is not None and np.array_equal(node.raw, on_host(thing)):  # it may have been edited
            return node
        return self._arrays.get(_key(thing))

    def _is_new(self, result: Any, nodes: list[Any]) -> bool:
        """Whether a result needs a node. A ReLU does, even if it has let every value through."""
        node = self._known(result)
        if node is None:
            return _is_float(result)
        return id(result) not in self._objects and any(node is each for each in nodes)

    def _note(self, site: Site, node: Node | None) -> None:
        if node is not None and node.op:
            sites = self.sites.setdefault(node, [site])
            if site.is_assigned:
                node.name = node.name or site.name
                sites.append(site)

    def _record(
        self, name: str, apply: Any, given: list[Any], nodes: list[Any], operands: Any, result: Any
    ) -> None:
        """Use minigraph's op if there is one. Else look for copied entries, or measure."""
        array = np.array(on_host(result), float)
        moving = {k: node for k, node in enumerate(nodes) if node is not None}
        with contextlib.suppress(Exception):
            node = as_node(apply(operands))
            node = node if node.shape == array.shape else node.reshape(array.shape)
            if np.allclose(node.raw, array, 1e-5, 1e-12):
                if node.op:  # else the function has given a plain number, as `float` does
                    node.raw = array  # the last digits may differ
                    self._keep_object(result, self._kept(node), given)
                return

        def forward(*arrays: Array) -> Array:
            new = dict(zip(moving, arrays, strict=True))
            return on_host(
                apply(converted_like(x, new[k]) if k in new else x for k, x in enumerate(given))
            )

        if self.node_of(result) is None and sum(map(np.size, moving.values())) < MOST_MEASURED:
            op = primitive(name, forward, partial(_measured, forward), variadic=True)
            self._kept(Node(array, op, tuple(moving.values())))

    def _keep_object(self, result: Any, node: Node, given: list[Any]) -> None:
        """Remember a node by its object too. The zeros of a dead layer are known only in this way.

        `max(0.0, z)` may give the code's own 0.0, which is also used elsewhere.
        """
        if np.ndim(result) or all(result is not each for each in given):
            self._objects[id(result)] = result, node

    def _kept(self, node: Any) -> Node:
        """Remember a node by its value, so that `node_of` can find it later. Return the node.

        Entries with at most 6 decimals, such as the zeros of a ReLU, can be equal by chance. So we
        remember only the other entries, and the whole array only if it has such another entry.
        """
        positions = unrounded(np.ravel(node.raw))
        if positions.size:
            self._arrays.setdefault(_key(node.raw), node)
            self._entries.add(node, positions)
        return node  # type: ignore[no-any-return]


def _as_function(call: Call) -> tuple[Any, tuple[Any, ...]]:
    """A call's function and arguments, in a form that also takes nodes and edits nothing."""
    function, args = call.func, call.args
    owner = getattr(function, "__self__", None)
    if function in _NOT_IN_PLACE:
        return _NOT_IN_PLACE[function], copy.deepcopy(args) if _is_float(args[0]) else args
    if function is sum and hasattr(args[0], "ndim"):
        return np.sum, (args[0], 0)
    if function is operator.mul and np.matrix in map(type, args) and all(map(np.ndim, args)):
        return operator.matmul, args
    if holds_numbers(owner):
        return partial(_method, function.__name__), (owner, *args)
    if owner is math or getattr(function, "__module__", "") == "torch":
        return getattr(np, function.__name__, function), args
    return getattr(function, "__func__", function), args


def _method(name: str, owner: Any, /, *args: Any, **keywords: Any) -> Any:
    return getattr(as_node(owner) if has_nodes(args) else owner, name)(*args, **keywords)


def _apply(function: Any, given: Any, k: int, operands: Any) -> Any:
    """Result k of a function, with other operands in place of those that it was given."""
    args, keywords = rebuild(given, operands)
    return leaves(function(*args, **keywords))[k]


def _is_float(thing: Any) -> bool:
    return is_numeric(thing) and on_host(thing).dtype.kind == "f"


def _key(thing: Any) -> Any:
    """What an array of floats is known by. It is None for anything else."""
    if not _is_float(thing):
        return None
    array = np.asarray(on_host(thing), float, order="C")
    return array.shape, hashlib.sha1(array.data).digest()


def _measured(function: Any, i: int, upstream: Array, out: Array, *inputs: Array) -> Array:
    """The rule of any function for input i, by finite differences."""

    def moved(entry: int, step: float) -> Array:
        changed = list(map(np.array, inputs))
        changed[i].flat[entry] += step
        return np.vdot(upstream, function(*changed))

    slopes = [central(partial(moved, entry), 1e-6) for entry in range(inputs[i].size)]
    return np.reshape(slopes, inputs[i].shape)
