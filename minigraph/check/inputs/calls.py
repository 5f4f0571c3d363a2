"""Tell which form a call of `gradcheck` has, and hand it to the adapter for that form."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import Node
from ..problem import Problem
from . import graphs, libraries
from .arguments import Arguments
from .by_hand import Form, Function, HandWritten, with_backward, with_derivative
from .matching import misreading
from .model.adapters import of_model, with_weights
from .model.places import places_in
from .model.state import State
from .model.variables import in_float64


@contextlib.contextmanager
def problem_of(
    f: Any, args: Sequence[Any], given: dict[str, Any], argnums: Any, model: Any
) -> Iterator[Problem]:
    """The problem that a call stands for. After the block, the user's state is as it was.

    `given` has the keywords that name a derivative.
    """
    roots = {} if isinstance(f, Node) else {"f": f, **given, "args": args, "model": model}
    with libraries.float64_and_gradients(), State(places_in(roots)) as state:
        yield _adapted(f, args, given, argnums, model, state)


def _adapted(
    f: Any, args: Sequence[Any], given: dict[str, Any], argnums: Any, model: Any, state: State
) -> Problem:
    if len(given) > 1:
        raise TypeError(f"give the derivative in one way, not as {'= and '.join(given)}=")
    keyword = next(iter(given), "")
    code: Any = given.get(keyword)
    if isinstance(f, Node):
        if args or (given and not isinstance(given.get("grad"), Mapping)):
            raise TypeError(_OF_A_GRAPH)
        return graphs.of_inner_nodes(f, code) if code else graphs.of_node(f)
    if not callable(f):
        raise TypeError(f"gradcheck needs a function or a node, and got {type(f).__name__}")
    if given and not (callable(code) or (code is True and keyword != "backward")):
        raise TypeError(f"{keyword}= takes a function. For a value dx, give lambda x: dx")
    if model is not None:
        backward = code if callable(code) else None
        return in_float64(state, lambda _: of_model(f, backward, args, model))
    if not args:
        raise ValueError(_NO_ARGUMENTS)
    chosen = None if argnums is None else _positions(argnums, len(args))
    if not given:
        return _of_function(f, args, chosen, state)
    form = with_backward(f, code) if keyword == "backward" else with_derivative(f, code, keyword)
    return _by_hand(form, args, chosen, libraries.library_in(args), state)


def _positions(argnums: int | Sequence[int], count: int) -> list[int]:
    numbers = np.atleast_1d(argnums).tolist()
    if not numbers or not all(type(k) is int and -count <= k < count for k in numbers):
        raise ValueError(f"argnums must be positions among the {count} arguments: {argnums!r}")
    return [k % count for k in numbers]


def _of_function(
    f: Function, args: Sequence[Any], chosen: list[int] | None, state: State
) -> Problem:
    """The graph that f builds, or the backward pass of the library that it uses."""
    f, args = libraries.opened(f, args)
    plain, result = Arguments(f, f, args, chosen), None
    with contextlib.suppress(Exception):  # f may need nodes
        result = plain.call(f, plain.layout().inputs(plain.layout().x))
    library = libraries.library_in([*args, result])
    library = library or libraries.library_called(lambda: plain.filled(f, {}))
    try:
        if not library:
            return graphs.of_function(f, plain)
        problem = _by_hand(libraries.own_backward(library, f), args, chosen, library, state)
    except Exception as error:
        raise misreading(plain, result) or error from None
    whose = f"{libraries.TITLES[library]}'s backward pass."
    return replace(problem, objection=misreading(plain, result), details=(("Checked", whose),))


def _by_hand(
    form: Form, args: Sequence[Any], chosen: list[int] | None, library: str | None, state: State
) -> Problem:
    owner = getattr(form.functions[0], "__self__", form.functions[0])
    roots = places_in({"self": owner, "functions": form.functions})
    files = {f.__code__.co_filename for f in form.functions if hasattr(f, "__code__")}

    def build(wide: bool) -> Problem:
        with State(roots if form.takes_upstream else []) as own:  # a backward pass may take a step
            given = libraries.converted(library, args, wide) if library else args
            code = HandWritten(form, given, chosen)
            near = [(p.name, p.get()) for p, _ in state.found if p.depth < 3 and p.width < 50]
            problem = replace(code.problem(near), files=frozenset(() if library else files))
        return with_weights(problem, roots) if own.found else problem

    return in_float64(state, build) if library or form.takes_upstream else build(False)


_OF_A_GRAPH = "a graph is checked at its variables' values: call gradcheck(node[, grad={inner: g}])"
_NO_ARGUMENTS = (
    "there is nothing to check: give f's arguments, as in gradcheck(f, x), or what holds its "
    "weights, as in gradcheck(f, model=net), or a graph, as in gradcheck(f())"
)
