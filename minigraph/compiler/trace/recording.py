"""Run a function once on nodes, and refuse what the graph that it builds would not hold."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...captured import Place
from ...core import Array, GraphError, Node, in_order, tick
from ...core.arrays import on_device, private_copy, read_only
from ...core.containers import Path, children, is_container, leaves, mapped
from ...core.foreign import labelled_like, refuse_if_apart
from ...core.in_place import refuse_if_overwritten, was_overwritten
from ...core.tracing import Trace
from .numbers import live_node
from .on_data import on_data
from .signature import BY_VALUE, extra_attributes, live_value

_ADVICE = (
    "Under mg.compile, the arrays and floats among the arguments are nodes. What only works on "
    "plain data can be computed outside the function, and passed in."
)


@dataclass(eq=False)
class _Compilation(Trace):
    read: list[Node] = field(default_factory=list)  # nodes whose plain values f has used
    on_data: Callable[..., Any] | None = on_data

    def reaches(self, node: Node) -> bool:
        self.read.append(node)
        return super().reaches(node)


@dataclass
class Recording:
    """One call of the function."""

    trace: _Compilation
    arguments: list[Node]
    result: Any  # containers of nodes and static values; with `edits`, it and the new items
    edits: list[Path]  # where the function replaced an item of a container that it was given
    started: int

    def __post_init__(self) -> None:
        self.order = in_order([*self.arguments, *self.outputs(), *self.trace.watched])
        self.on_device = any(on_device(node.raw) for node in self.order if node.op is None)

    def outputs(self) -> list[Node]:
        """The nodes of the result, in order."""
        return [leaf for leaf in leaves(self.result) if isinstance(leaf, Node)]

    def closed_over(self) -> list[Node]:
        """The leaves that are older than the call. The generated code reads them anew each time."""
        return [node for node in self.order if node.op is None and node.born < self.started]

    def values_read(self) -> list[Place]:
        """The older nodes whose values went into the trace as plain numbers."""
        older = (x for x in in_order(self.trace.read, self.started) if x.born < self.started)
        return [Place.of(node, "raw") for node in older]


def record(
    f: Callable[..., Any], args: Any, keywords: Any, values: list[Array], checked: bool
) -> Recording:
    """Call f with a node in place of each live argument. The nodes view `values`, uncopied."""
    started, supply = tick(), iter(values)
    arguments: list[Node] = []

    def to_node(leaf: Any, path: Path) -> Any:
        if live_value(leaf) is None:
            return leaf
        value = next(supply)
        value = read_only(value.view() if isinstance(value, np.ndarray) else value)
        arguments.append(labelled_like(live_node(value, type(leaf) is float), leaf))
        return arguments[-1].named("_".join(map(str, path)))

    args = [mapped(arg, to_node, (name,)) for arg, name in zip(args, _names(f), strict=False)]
    keywords = {name: mapped(arg, to_node, (name,)) for name, arg in keywords.items()}
    before = dict(_items((tuple(args), keywords)))
    trace = _Compilation(set(arguments), compiling=True, checked=checked)
    try:
        with trace.running():
            result = f(*args, **keywords)
    except (TypeError, AttributeError, IndexError) as error:
        error.add_note(_ADVICE)
        raise
    edits = _edits(before, dict(_items((tuple(args), keywords))), arguments)
    result = _as_nodes((result, tuple(edits.values())) if edits else result, before)
    return Recording(trace, arguments, result, list(edits), started)


def _names(f: Callable[..., Any]) -> Iterator[str]:
    """The names of f's positional parameters, and then a name for any others."""
    code = getattr(inspect.unwrap(f), "__code__", None)
    yield from code.co_varnames[inspect.ismethod(f) : code.co_argcount] if code else ()
    while True:
        yield "x"


def _items(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each container and each leaf, after its path."""
    yield path, tree
    for key, child in children(tree).items() if is_container(tree) else ():
        yield from _items(child, (*path, key))


def _edits(
    before: dict[Path, Any], after: dict[Path, Any], arguments: list[Node]
) -> dict[Path, Any]:
    """The items that the function set in its arguments, as in `params["w"] = ...`."""
    for node in filter(was_overwritten, arguments):
        raise GraphError(
            f"mg.compile cannot record a change to the argument {node.name!r} in place: "
            "write new = old - step, and return the new array"
        )
    edits: dict[Path, Any] = {}
    for path in after | before:
        if before.get(path, ...) is after.get(path, ...) or before.get(path[:-1]) is not after.get(
            path[:-1]
        ):
            continue
        if path not in after or (path not in before and isinstance(after[path[:-1]], list)):
            raise GraphError(
                "mg.compile cannot record items that are removed from an argument, or appended "
                "to one: build a new list or dict, and return it"
            )
        edits[path] = after[path]
    return {path: edits[path] for path in after if path in edits}


def write_back(result: Any, edits: list[Path], given: Any) -> Any:
    """Set the new items in the caller's containers, and give the function's own result."""
    result, items = result
    for (*route, key), item in zip(edits, items, strict=True):
        owner = functools.reduce(lambda tree, step: children(tree)[step], route, given)
        (operator.setitem if isinstance(owner, list | dict) else setattr)(owner, key, item)
    return result


def _as_nodes(result: Any, given: dict[Path, Any]) -> Any:
    """The result, with each array in it a node."""
    for _, item in _items(result):
        if is_container(item) and any(isinstance(x, Node) for x in leaves(extra_attributes(item))):
            raise TypeError(f"a returned {type(item).__name__} may hold arrays only in its fields")

    def to_node(leaf: Any, path: Path) -> Any:
        if isinstance(leaf, Node):
            refuse_if_overwritten(leaf)
            refuse_if_apart(leaf)
            return leaf
        if isinstance(leaf, BY_VALUE) or callable(leaf) or type(leaf) is float:
            return leaf
        if live_value(leaf) is not None:
            return Node(private_copy(leaf))
        if not any(leaf is item for item in given.values()):
            raise TypeError(
                f"a compiled function cannot return a {type(leaf).__name__}: return arrays, "
                "alone or in tuples, lists, dicts and dataclasses"
            )
        return leaf

    return mapped(result, to_node)
