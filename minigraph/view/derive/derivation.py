"""`mg.derive`: the forward equations, and then the chain rule line by line."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ...core import Array, Node, Sweep, containers, graph
from ...core.textbook import textbook_graph
from ..scene.scene import require_nodes
from . import terms
from .composites import has_textbook_form, with_algorithms_as_ops
from .equations import ACTIVATIONS, Equations
from .latex import LatexWriter
from .letters import equations_of, letter_for_array
from .rules import chain_rule
from .terms import OPPOSITE, Term, number, simplified, substituted, subterms
from .writing import Writer

MAX_NODES, MAX_LINES, MAX_SIZE = 500, 120, 150  # the last is in symbols, of one formula
MAX_CLOSED = 16  # symbols, of a closed form that is still worth showing
MAX_GROWTH = 3  # symbols, that a closed form on the way may have more than its step
PER_NOTE = 6  # shapes

Line = list[Term]  # terms that are equal
VERBS, ALONG = {"Σ": "adds up", "mean": "averages"}, ("the rows", "the entries of each row")
NOTES = {
    "norm": "double bars are the root of the sum of squares",
    "test": "[a condition] is 1 where it holds, and 0 elsewhere",
    "backward": "a function named backward is a rule that has no short formula",
    "…": "dots mark one result of a function, whose steps and other arguments are left out",
    "guard": "a clip or a tiny constant that only guards against inf is left out",
}


@dataclass(frozen=True, repr=False)
class Derivation:
    """The derivation of a gradient. `str` gives it as text, and a notebook typesets it.

    Attributes:
        values: The entries of each input, and each count such as N, by its name in the formulas.
    """

    values: dict[str, Array]
    _text: str
    _aligned: str  # the rows of an `align*`

    def __repr__(self) -> str:
        return self._text

    @property
    def latex(self) -> str:
        """An `align*` environment, which needs amsmath alone."""
        # pdfLaTeX stops at a letter that its fonts lack, so give that letter's number.
        body = self._aligned.replace("“", "``").replace("”", "''")
        body = re.sub(r"[^\0-\x7f]", lambda c: f"[U+{ord(c[0]):04X}]", body)
        return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle \\begin{{aligned}}\n{self._aligned}\n\\end{{aligned}}$"


def derive(node: Node, wrt: Any = None) -> Derivation:
    """Work out gradients as on a blackboard: the forward equations, then the chain rule.

    It needs no `backward()`, and changes no `.grad`.

    Args:
        node: A scalar loss, or the output of a layer. A layer is derived against an upstream
            gradient G, that of some later loss L.
        wrt: The node whose gradient is wanted, or a list or dict of them: variables, constants or
            values on the way. By default every variable.

    Returns:
        The derivation, which prints as text and has `latex` and `values`.

    Raises:
        ValueError: If `node` does not depend on `wrt`, or the derivation is too big to read.

    Example:
        >>> w, x = mg.variable(2.0, name="w"), mg.constant(3.0, name="x")
        >>> mg.derive(mg.sin(w * x).named("f"))
        Forward
          u = w x
          f = sin(u)
        <BLANKLINE>
        Backward
          ∂f/∂u = cos(u)
          ∂f/∂w = (∂f/∂u) x = x cos(w x)
    """
    order, wanted = _textbook_nodes(node, wrt)
    equations = equations_of(order, wanted)
    _refuse_over(MAX_LINES, len(equations.lines) + len(equations.symbols), "lines")
    forward = [list(line) for line in equations.lines.values()]
    backward = list(_backward(equations, wanted))
    parts = subterms(chain(*forward[::-1], *backward))  # the loss first, for its count to be N
    _refuse_over(MAX_SIZE, max(x.size for line in backward for x in line), "symbols in a formula")
    _add_lines(forward, parts, equations)
    inputs = {equations.terms[x]: x.raw for x in equations.symbols if x.op is None}
    inputs |= _name_constants(parts, equations)
    layouts = []
    for write in Writer(equations.names, parts), LatexWriter(equations.names, parts):
        blocks = {"Forward": [_definition(write, *line) for line in forward]}
        blocks["Backward"] = [_steps(write, line, equations) for line in backward]
        blocks["Where"] = [[note] for note in _notes(write, inputs, equations)]
        layouts.append(write.layout(blocks))
    return Derivation({equations.names.get(x, x.data): inputs[x] for x in inputs}, *layouts)


def _definition(write: Writer, name: Term, term: Term) -> list[str]:
    is_own = write.names.get(term) == name.data
    return [write(name), f"= {write.defined(term)[0] if is_own else write(term)}"]


def _steps(write: Writer, line: Line, equations: Equations) -> list[str]:
    left, *sides = dict.fromkeys(map(write, line))
    sign = write.FORMS.get("≈", "≈") if any(equations.left_out.values()) else "="
    return [left, *(f"{'=' if side == write(line[1]) else sign} {side}" for side in sides)]


def _textbook_nodes(node: Node, wrt: Any) -> tuple[list[Node], set[Node]]:
    """The nodes of a graph as the textbook has it, and those whose gradients are wanted."""
    require_nodes(node, "derived")
    order = graph.in_order([node])
    _refuse_over(MAX_NODES, len(order), "nodes")
    wanted = node.variables() if wrt is None else containers.leaves(wrt)
    require_nodes(node, "derived", **{f"wrt[{i}]": x for i, x in enumerate(wanted)})
    if not Sweep(order, wanted).sources:  # a sweep also refuses an outdated graph
        raise ValueError("there is nothing to derive: the result depends on no variable")
    textbook = textbook_graph(order, has_textbook_form)
    copies = with_algorithms_as_ops(graph.in_order([textbook[node]]))
    return graph.in_order([copies[textbook[node]]]), {copies.get(textbook[x], x) for x in wanted}


def _refuse_over(limit: int, count: int, what: str) -> None:
    if count > limit:
        size = f"too big to read, with {count:,} {what} where the limit is {limit}"
        raise ValueError(f"this derivation is {size}: derive one layer or step, or use tensors")


def _backward(equations: Equations, wanted: set[Node]) -> Iterator[Line]:
    """For each line and wanted node: its gradient from those of later lines, and in closed form."""
    order, names, output = equations.order, equations.symbols, equations.order[-1]
    on_path = Sweep(order, wanted).on_path
    steps = [x for x in list(equations.lines)[-2::-1] if x in on_path and equations.is_step(x)]
    leaves = {x: None for y in order for x in (*y.inputs, output) if x in wanted and x.op is None}
    if hidden := [x for x in wanted - {*steps} if x.op or x.dtype.kind != "f"]:
        raise ValueError(f"{hidden[0].label} has no gradient in these formulas: take it out of wrt")
    loss = names[output] if output.size == 1 else equations.fresh("L")
    symbols = {x: Term("gradient", (), x.shape, (loss.data, names[x].data)) for x in names}
    seed = number(1, output.shape) if output.size == 1 else equations.fresh("g", output.shape)
    if output.size != 1:
        yield [seed, symbols[output]]
    deltas = _deltas(equations, steps)
    handed_on = {x: symbols[x] for x in steps} | deltas
    gradients = chain_rule(order, on_path, equations.terms, seed, handed_on)
    closed: dict[Term, Term] = {}  # in terms of the δs
    last_layer: dict[Term, Term] = {}  # the δs that need no other
    for node in (x for x in (*steps, *leaves) if x in gradients or x in wanted):
        forms = [equations.shortest(gradients.get(node) or number(0, node.shape))]
        forms += [equations.shortest(simplified(substituted(forms[0], closed)))]
        if node not in deltas:
            closed[symbols[node]] = _last_within(terms.MAX_EXPANDED, forms)  # it may yet cancel
        elif set(deltas.values()).isdisjoint(subterms(forms[1:])):
            last_layer[deltas[node]] = _last_within(MAX_CLOSED, forms)
        if node.op is None and output.size == 1:  # a layer goes on from what its forward pass kept
            forms += [simplified(substituted(forms[-1], last_layer))]
            forms += [equations.in_users_names(forms[-1])]
        is_result = node in wanted or node in deltas
        best = _last_within(MAX_CLOSED if is_result else forms[0].size + MAX_GROWTH, forms)
        yield [deltas.get(node, symbols[node]), symbols[node], forms[0], best]


def _last_within(limit: int, forms: Line) -> Term:
    """Substituting stops where a line gets too long for it."""
    return [form for form in forms if form.size <= max(limit, forms[0].size)][-1]


def _deltas(equations: Equations, steps: list[Node]) -> dict[Node, Term]:
    """The gradient of a layer before its activation is called δ, with the layer's number."""
    parts = subterms(term for _, term in equations.lines.values())
    activated = {term.args[0] for term in parts if term.op in ACTIVATIONS}
    activated |= {equations.terms[x] for x, letter in equations.letters.items() if letter == "z"}
    layers = [x for x in reversed(steps) if x.shape and equations.terms[x] in activated]
    numbers = [(x, re.sub(r".*[^0-9]", "", equations.symbols[x].data)) for x in layers]
    return {x: equations.fresh(f"δ{n}", x.shape, len(layers) > 1 and not n) for x, n in numbers}


def _add_lines(forward: list[Line], parts: list[Term], equations: Equations) -> None:
    """Name one-hot labels, and probabilities that only the gradient computes."""
    letters = {"softmax": "p", "sigmoid": "p"}
    if any(term.op == "softmax" for term in parts):
        letters["one_hot"] = "y"
    for term in sorted(parts, key=lambda term: term.size):
        if term.op in letters and term not in equations.names and not terms.is_eye(term):
            name = equations.fresh(letters[term.op], term.shape)
            equations.names[term] = name.data
            uses = (i for i, line in enumerate(forward) if term in subterms(line))
            forward.insert(next(uses, len(forward) - 1), [name, term])


def _name_constants(parts: list[Term], equations: Equations) -> dict[Term, Array]:
    """Give letters to plain arrays, counts and identity matrices, and return their values."""
    arrays = sorted((x for x in parts if x.op == "array"), key=lambda array: array.data)
    values = {x: x.fixed for x in arrays} | {x: x.data for x in parts if x.op == "count"}
    values |= {x: np.eye(x.shape[0]) for x in parts if terms.is_eye(x) and x not in equations.names}
    for x in values:
        letter = next((letter for letter in "NKM" if letter not in equations.taken), "N")
        letter = {"count": letter, "one_hot": "I"}.get(x.op) or letter_for_array(x, parts)
        equations.names[x] = equations.fresh(letter, x.shape).data
    return values


def _notes(write: Writer, inputs: Collection[Term], equations: Equations) -> Iterator[str]:
    """What the names and the signs stand for, and whatever the formulas take for granted."""
    say, parts = write.FORMS["prose"].format, list(write.written)
    inputs, comma = [x for x in inputs if x in parts], say(", ")
    shapes = [write(x) + say(f" {x.shape}") for x in inputs if x.shape]
    for start in range(0, len(shapes), PER_NOTE):
        yield say("shapes: ") + comma.join(shapes[start : start + PER_NOTE])
    if counts := [write(x) + say(f" = {x.data}") for x in inputs if x.op == "count"]:
        yield comma.join(counts)
    yield from (write(x) + say(" is the identity matrix") for x in inputs if x.op == "one_hot")
    labels = {term.args[0] for term in parts if term.op == "one_hot"}
    used = {"test" if x.op in OPPOSITE else x.op for x in parts}
    for x in (x for x in parts if "softmax" in used or len(x.shape) == 1):
        if x.op in ("symbol", "array") and x not in labels and (axes := terms.sums_to_one_along(x)):
            line = "each row of " if axes[0] else "each column of " if x.shape[1:] else ""
            yield say(line) + write(x) + say(" sums to 1")
    sums = {write.sum_sign(x): x for x in parts if x.op in VERBS and set(x.shape) - {1}}
    for sign in sorted(filter(None, sums)):
        yield sign + say(f" {VERBS[sums[sign].op]} {ALONG[sums[sign].data[0]]}")
    used |= {x.data[1] for x in parts if x.op == "custom"} | {"guard" for _ in equations.left_out}
    yield from (say(note) for sign, note in NOTES.items() if sign in used)
