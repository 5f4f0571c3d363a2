"""The backward pass as a few equations: a line for the gradient of each step and each variable."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ...core import Node, Sweep
from ..algebra.simplify import MAX_EXPANDED, simplified, substituted
from ..algebra.terms import Term, number, subterms
from .equations import ACTIVATIONS, Equations
from .rules import chain_rule, repeats

MAX_CLOSED = 16  # a closed form with more symbols is not worth showing
MAX_FILLED = 8  # the same for a form between the step and the closed form
OPAQUE = ("exp", "Σ")  # ops that a closed form does not need to spell out
MAX_GROWTH = 3  # for a step on the way, a closed form may add only so many symbols to its line


class Line(NamedTuple):
    """Terms that are equal, as in δ = ∂L/∂Z = P ⊙ (∂L/∂P − ...) = (P − Y)/N."""

    name: Term  # a short name such as δ, or else the same as `gradient`
    gradient: Term  # ∂L/∂Z
    step: Term  # one step of the chain rule, which uses the gradients in the lines above
    filled: Term  # gate by gate, the step with those gradients filled in; else the same as `step`
    closed: Term  # the same, with all filled in and tidied as far as it stays short


class BackwardPass:
    """The lines for the gradients on the way to the `wanted` nodes.

    `symbols` has the symbol of each node that may get a line.

    Attributes:
        seed: The gradient of the output. It is 1 for a loss, and g for a layer.
        steps: The nodes that have a line in short, from last to first.
        names: The way to refer to each node's gradient: δ, or else as in `partials`, ∂L/∂z.
    """

    def __init__(self, equations: Equations, wanted: set[Node], symbols: dict[Node, Term]) -> None:
        self.equations, self.wanted, output = equations, wanted, equations.output
        self.on_path = Sweep(equations.order, wanted).on_path
        self.steps, self.leaves = _steps_and_leaves(equations, self.on_path, wanted)
        is_loss = output.size == 1
        loss = equations.symbols[output] if is_loss else equations.fresh("L")
        self.partials = {
            node: Term("gradient", (), node.shape, (loss.data, name.data))
            for node, name in symbols.items()
        }
        self.seed = number(1, output.shape)
        self._first_lines: dict[Node, Line] = {}
        if not is_loss:  # a layer gets an upstream gradient g, from some later loss L
            self.seed, partial = equations.fresh("g", output.shape), self.partials[output]
            self._first_lines[output] = Line(self.seed, partial, partial, partial, partial)
        self.deltas = _deltas(equations, self.steps)
        self.names = self.partials | self.deltas

    def in_short(self) -> dict[Node, Line]:
        """A line for each of the forward equations that is a step, and for each wanted leaf."""
        lines = dict(self._first_lines)
        same_as = repeats(self.equations.order, self.on_path, self.equations.terms)
        for node, step, forms in self._forms(self.steps, same_as, self.wanted):
            is_result = node in self.wanted or node in self.deltas
            limit = MAX_CLOSED if is_result else step.size + MAX_GROWTH
            lines[node] = self._line(node, step, step, _last_within(limit, step, forms))
        return lines

    def gate_by_gate(self, gates: dict[Node, Term]) -> dict[Node, Line]:
        """A line for each node that has a symbol. `gates` has the terms in those symbols.

        We sweep twice. In the symbols of the gates, each step is the rule of a single gate. In the
        terms of the equations, a sigmoid is still a sigmoid, so the closed forms come from there.
        """
        equations, lines = self.equations, dict(self._first_lines)
        _output, *earlier = reversed(equations.order)
        steps = [x for x in earlier if x.op and x in self.names]
        local = self._sweep(gates, steps, {})
        # Σⱼ(exp(Z)) is the value of a wire, so a closed form can use that wire's letter.
        shorter = {equations.terms[x]: gates[x] for x in steps if equations.terms[x].op in OPAQUE}
        usual = self._usual_closed_forms()
        known: dict[Term, Term] = {}
        for node, other, forms in self._forms(steps, equations.guards, {*self.wanted, *local}):
            step = local.get(node, other)
            filled = simplified(substituted(step, known))
            if filled.size > MAX_FILLED or "gradient" in filled.ops:
                filled = step
            if node in equations.symbols:  # here the gates arrive at a closed form
                closed = _last_within(MAX_CLOSED, filled, [other, *forms])
                closed = usual.get(node, closed)
            else:
                closed = _last_within(MAX_CLOSED, filled, [substituted(forms[0], shorter)])
                closed = min(filled, closed, key=_effort)
            if node not in self.deltas:
                known[self.names[node]] = closed
            lines[node] = self._line(node, step, filled, closed)
        return lines

    def _usual_closed_forms(self) -> dict[Node, Term]:
        """The closed forms of `in_short` that also hold gate by gate.

        In short, a value that was computed twice has one gradient, and gate by gate it has two. So
        we take no form of such a value's gradient, and no form that uses another gradient.
        """
        times = Counter(self.equations.terms.values())
        gradients, forms = set(self.names.values()), {}
        for node, line in self.in_short().items():
            if times[self.equations.terms[node]] == 1 and gradients.isdisjoint(line.closed.parts):
                forms[node] = line.closed
        return forms

    def _line(self, node: Node, step: Term, filled: Term, closed: Term) -> Line:
        return Line(self.names[node], self.partials[node], step, filled, closed)

    def _sweep(
        self, known: dict[Node, Term], steps: list[Node], same_as: dict[Node, Node]
    ) -> dict[Node, Term]:
        """The gradient of each node, in terms of the gradients of the later `steps`."""
        handed_on = {node: self.names[node] for node in steps}
        return chain_rule(self.equations.order, self.on_path, known, self.seed, handed_on, same_as)

    def _forms(
        self, steps: list[Node], same_as: dict[Node, Node], needed: set[Node]
    ) -> Iterator[tuple[Node, Term, list[Term]]]:
        """Each step and each leaf with its gradient, and with more and more closed forms of it.

        A node that no gradient reaches is left out, unless it is `needed`.
        """
        gradients = self._sweep(self.equations.terms, self.steps, same_as)
        closed_forms = _ClosedForms(self.equations, self.deltas)
        for node in (*steps, *self.leaves):
            if node in gradients or node in needed:
                step = self.equations.shortest(gradients.get(node, number(0, node.shape)))
                yield node, step, closed_forms.find(node, self.names[node], step)


def _steps_and_leaves(
    equations: Equations, on_path: set[Node], wanted: set[Node]
) -> tuple[list[Node], list[Node]]:
    """The nodes that get a line: the steps from last to first, and the leaves as they are used."""
    earlier = islice(reversed(equations.lines), 1, None)  # the last line is the output
    steps = [x for x in earlier if x in on_path and equations.is_step(x)]
    used = dict.fromkeys(x for user in equations.order for x in (*user.inputs, equations.output))
    leaves = [x for x in used if x in wanted and x.op is None]
    possible = [*steps, *(x for x in leaves if x.dtype.kind == "f")]
    if impossible := wanted.difference(possible):
        label = impossible.pop().label
        raise ValueError(f"{label} has no gradient in these formulas: take it out of wrt")
    return steps, leaves


def _deltas(equations: Equations, steps: list[Node]) -> dict[Node, Term]:
    """The gradient of a layer's scores is called δ. That of Z2 is δ2."""
    scores = {term.arg for term in subterms(equations.lines.values()) if term.op in ACTIVATIONS}
    scores |= {equations.terms[x] for x, letter in equations.letters.items() if letter == "z"}
    layers = [x for x in reversed(steps) if x.shape and equations.terms[x] in scores]
    deltas = {}
    for node in layers:
        digits = re.sub(r".*[^0-9]", "", equations.symbols[node].data)  # those that end the name
        needs_number = len(layers) > 1 and not digits
        deltas[node] = equations.fresh(f"δ{digits}", node.shape, needs_number)
    return deltas


class _ClosedForms:
    """Fills in the gradients of earlier lines. It must see the lines in their order.

    A δ is normally not filled in, since each layer's line would then hold all the later layers.
    Only the δ of the last layer is, and only in the line of a leaf: ∂L/∂W = Xᵀδ = Xᵀ(P − Y)/N.
    """

    def __init__(self, equations: Equations, deltas: dict[Node, Term]) -> None:
        self.equations, self.deltas = equations, deltas
        self.known: dict[Term, Term] = {}  # the formula for each gradient that is no δ
        self.last_layer: dict[Term, Term] = {}  # the formula for each δ that needs no other δ

    def find(self, node: Node, name: Term, step: Term) -> list[Term]:
        """Other forms of a node's gradient `name = step`, with more and more filled in."""
        filled = self.equations.shortest(simplified(substituted(step, self.known)))
        if node not in self.deltas:  # even a long formula is kept, since it may cancel later
            self.known[name] = _last_within(MAX_EXPANDED, step, [filled])
        elif set(filled.parts).isdisjoint(self.deltas.values()):
            self.last_layer[name] = _last_within(MAX_CLOSED, step, [filled])
        if node.op or self.equations.output.size != 1:  # a layer reuses its forward values
            return [filled]
        without_delta = simplified(substituted(filled, self.last_layer))
        return [filled, without_delta, self.equations.in_users_names(without_delta)]


def _effort(form: Term) -> tuple[bool, int]:
    """A key to sort the forms of a gradient. One with no ∂L/∂z to look up is quickest to read."""
    return "gradient" in form.ops, form.size


def _last_within(limit: int, step: Term, forms: list[Term]) -> Term:
    """The last form that has at most `limit` symbols, or no more than `step`. Else it is `step`."""
    best = step
    for form in forms:
        if form.size <= max(limit, step.size):
            best = form
    return best
