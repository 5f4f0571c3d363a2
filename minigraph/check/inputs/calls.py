"""Tell which form a call of `gradcheck` has, and hand it to the adapter for that form."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core import Node
from ..problem import Problem
from . import graphs, libraries
from .arguments import Arguments, Function
from .by_hand import Form, HandWritten, with_backward, with_derivative
from .matching import misreading
from .model.gradients import of_model, with_weights
from .model.state import State, places_in
from .model.variables import in_float64


@dataclass
class Call:
    """A call of `gradcheck`. `given` has the keywords that name a derivative."""

    f: Any
    args: Sequence[Any]
    given: dict[str, Any]
    argnums: Any
    model: Any

    @contextlib.contextmanager
    def problem(self) -> Iterator[Problem]:
        """The problem that it stands for. After the block, the user's state is as it was."""
        roots = {"f": self.f, **self.given, "args": self.args, "model": self.model}
        self.state = State([] if isinstance(self.f, Node) else places_in(roots))
        with libraries.float64_and_gradients(), self.state:
            yield self._adapted(self.f, self.args, self.given)

    def _adapted(self, f: Any, args: Sequence[Any], given: dict[str, Any]) -> Problem:
        if len(given) > 1:
            raise TypeError(f"give the derivative in one way, not as {'= and '.join(given)}=")
        code: Any = given.get(name := next(iter(given), ""))
        if isinstance(f, Node):
            if args or (given and not isinstance(given.get("grad"), Mapping)):
                raise TypeError("a graph is checked at its variables' values: call gradcheck(node)")
            return graphs.of_inner_nodes(f, code) if code else graphs.of_node(f)
        if not callable(f):
            raise TypeError(f"gradcheck needs a function or a node, and got {type(f).__name__}")
        if given and not (callable(code) or (code is True and name != "backward")):
            raise TypeError(f"{name}= takes a function. For a value dx, give lambda x: dx")
        if self.model is not None:
            backward = code if callable(code) else None
            return in_float64(self.state, lambda _: of_model(f, backward, args, self.model))
        if not args:
            raise ValueError("there is nothing to check: give f's arguments, or model=")
        if not given:
            return self._of_function(*libraries.opened(f, args))
        form = with_backward(f, code) if name == "backward" else with_derivative(f, code, name)
        return self._by_hand(form, args, libraries.library_in(args))

    def _of_function(self, f: Function, args: Sequence[Any]) -> Problem:
        """The graph that f builds, or the backward pass of the library that it uses."""
        plain, result = Arguments(f, f, args, self.argnums), None
        with contextlib.suppress(Exception):  # f may need nodes
            result = plain.call(f, plain.layout().inputs(plain.layout().x))
        library = libraries.library_in([*args, result])
        library = library or libraries.library_called(lambda: plain.filled(f, {}))
        try:
            if not library:
                return graphs.of_function(f, plain)
            problem = self._by_hand(libraries.own_backward(library, f), args, library)
        except Exception as error:
            raise misreading(plain, result) or error from None
        whose = f"{libraries.TITLES[library]}'s backward pass."
        return replace(problem, objection=misreading(plain, result), details=(("Checked", whose),))

    def _by_hand(self, form: Form, args: Sequence[Any], library: str | None) -> Problem:
        owner = getattr(form.functions[0], "__self__", form.functions[0])
        roots = places_in({"self": owner, "functions": form.functions})
        has_state = form.takes_upstream or owner is not form.functions[0]
        files = {f.__code__.co_filename for f in form.functions if hasattr(f, "__code__")}

        def build(wide: bool) -> Problem:
            near = [(p.name, p.get()) for p, _ in self.state.found if p.depth < 3 and p.width < 50]
            with State(roots if has_state else []):  # a backward pass may take a step
                given = libraries.converted(library, args, wide) if library else args
                problem = HandWritten(form, given, self.argnums).problem(near)
            problem = replace(problem, files=frozenset(() if library else files))
            return with_weights(problem, roots) if has_state else problem

        return in_float64(self.state, build) if library or form.takes_upstream else build(False)
