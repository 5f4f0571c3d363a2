"""Tell which form a call of `gradcheck` has, and hand it to the adapter for that form."""

import contextlib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import Node
from ..problem import Problem
from . import graphs, libraries
from .arguments import Arguments
from .by_hand import HandWritten
from .forms import Form, Function, with_backward, with_derivative
from .matching import misreading
from .values import is_numeric, on_host


def problem_of(
    f: Function | Node, args: Sequence[Any], given: dict[str, Any], argnums: Any
) -> Problem:
    """The problem that a call stands for. `given` has the keywords that name a derivative."""
    if len(given) > 1:
        raise TypeError(f"give the derivative in one way, not as {'= and '.join(given)}=")
    if isinstance(f, Node):
        return _of_graph(f, args, given)
    if not callable(f):
        raise TypeError(f"gradcheck needs a function or a node, and got {type(f).__name__}")
    chosen = _chosen(args, argnums)
    if not given:
        return _of_function(f, args, chosen)
    return _by_hand(_form(f, *given.popitem()), args, chosen, libraries.library_in(args))


def _chosen(args: Sequence[Any], argnums: int | Sequence[int] | None) -> list[int] | None:
    if not args:
        raise ValueError(
            "there is nothing to check: give f's arguments, as in gradcheck(f, x), or pass a "
            "graph to check its variables, as in gradcheck(f())"
        )
    if argnums is None:
        return None
    numbers = np.atleast_1d(argnums).tolist()
    if not numbers or not all(type(k) is int and -len(args) <= k < len(args) for k in numbers):
        raise ValueError(f"argnums must be positions among the {len(args)} arguments: {argnums!r}")
    return [k % len(args) for k in numbers]


def _form(f: Function, keyword: str, value: Any) -> Form:
    if keyword == "backward" and callable(value):
        return with_backward(f, value)
    if keyword != "backward" and (value is True or callable(value)):
        return with_derivative(f, value, keyword)
    raise TypeError(
        f"{keyword}= takes a function, not the derivative's value: for one that is computed "
        "already, call gradcheck(f, x, grad=lambda x: dx)"
    )


def _of_graph(output: Node, args: Sequence[Any], given: dict[str, Any]) -> Problem:
    if not args and isinstance(gradients := given.get("grad"), Mapping):
        return graphs.of_inner_nodes(output, gradients)
    if args or given:
        raise TypeError(
            "a graph is checked at its variables' values: call gradcheck(node), or "
            "gradcheck(node, grad={inner: gradient})"
        )
    return graphs.of_node(output)


def _of_function(f: Function, args: Sequence[Any], chosen: list[int] | None) -> Problem:
    """The graph that f builds, or the backward pass of the library that it uses."""
    f, args = libraries.opened(f, args)
    plain, result = Arguments(f, f, args, chosen), None
    library = libraries.library_in(args) or libraries.library_called(lambda: plain.filled(f, {}))
    with contextlib.suppress(Exception):  # f may need nodes
        result = plain.call(f, plain.layout().inputs(plain.layout().x))
    library = library or libraries.library_in([result])
    try:
        if not library:
            return graphs.of_function(f, plain)
        problem = _by_hand(libraries.own_backward(library, f), args, chosen, library)
    except Exception as error:
        raise misreading(plain, result) or error from None
    whose = f"{libraries.TITLES[library]}'s backward pass."
    return replace(problem, objection=misreading(plain, result), details=(("Checked", whose),))


def _by_hand(
    form: Form, args: Sequence[Any], chosen: list[int] | None, library: str | None
) -> Problem:
    code = None
    with contextlib.suppress(Exception):  # f may hold float32 weights, and take nothing else
        code = (
            HandWritten(form, libraries.converted(library, args, True), chosen) if library else None
        )
    code = code or HandWritten(form, libraries.converted(library, args, False), chosen)
    given = list(zip(code.arguments.names, code.arguments.leaves, strict=True))
    f = form.functions[0]
    scopes = [getattr(f, "keywords", {}), getattr(getattr(f, "__self__", 0), "__dict__", {})]
    scopes += inspect.getclosurevars(f)[:2] if inspect.isfunction(f) else ()
    others = [item for scope in scopes for item in scope.items()]
    others += [("a default", x) for x in getattr(f, "__defaults__", None) or ()]
    data = [(name, on_host(x)) for name, x in given + others if is_numeric(x) and np.ndim(x)]
    files = {f.__code__.co_filename for f in form.functions if hasattr(f, "__code__")}
    return replace(code.problem(data), files=frozenset(() if library else files))
