"""`mg.derive`: the forward equations, and then the chain rule line by line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from ...core import Array, Node, Sweep, graph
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
MAX_CLOSED = 24  # symbols, of a closed form that is still worth showing
PER_NOTE = 6  # shapes

Line = list[Term]  # terms that are equal
Row = list[str]  # a line in writing, where each side but the first has its sign in front
NOTES = {
    "Σ0": "Σᵢ adds up the rows",
    "Σ1": "Σⱼ adds up the entries of each row",
    "test": "[a condition] is 1 where it holds, and 0 elsewhere",
    "backward": "a function named backward is a rule that has no short formula",
    "…": "dots stand for the other arguments of a function whose steps are left out",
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
        body = re.sub(r"[^\0-\x7f]", lambda c: f"[U+{ord(c[0]):04X}]", self._aligned)
        return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle \\begin{{aligned}}\n{self._aligned}\n\\end{{aligned}}$"


def derive(node: Node) -> Derivation:
    """The gradient of a scalar, worked out as on a blackboard. It changes no `.grad`.

    Args:
        node: The result of a graph.

    Returns:
        The forward equations, and the chain rule line by line.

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
    equations = equations_of(*_nodes_of(node))
    _refuse_over(MAX_LINES, len(equations.lines) + len(equations.symbols), "lines")
    forward = [list(line) for line in equations.lines.values()]
    backward = list(_backward(equations))
    parts = subterms(chain(*forward, *backward))
    _refuse_over(MAX_SIZE, max(x.size for line in backward for x in line), "symbols in a formula")
    _add_lines(forward, parts, equations)

    inputs = {equations.terms[x]: x.raw for x in equations.symbols if x.op is None}
    for array in sorted((x for x in parts if x.op == "array"), key=lambda array: array.data):
        equations.names[array] = equations.fresh(letter_for_array(array, parts), array.shape).data
        inputs[array] = array.fixed
    counts = {name: n for n, name in equations.counts.items() if name in parts}
    values = {equations.names.get(x, x.data): value for x, value in (inputs | counts).items()}
    used, layouts = [x for x in inputs if x in parts], []
    for write in Writer(equations.names, parts), LatexWriter(equations.names, parts):
        layouts.append(write.layout({
            "Forward": [_definition(write, *line) for line in forward],
            "Backward": [_steps(write, line, equations) for line in backward],
            "Where": [[x] for x in _notes(write, used, counts, parts, equations)],
        }))  # fmt: skip
    return Derivation(values, *layouts)


def _definition(write: Writer, name: Term, term: Term) -> Row:
    is_own = write.names.get(term) == name.data
    return [write(name), f"= {write.defined(term)[0] if is_own else write(term)}"]


def _steps(write: Writer, line: Line, equations: Equations) -> Row:
    left, *sides = dict.fromkeys(map(write, line))
    sign = write.FORMS.get("≈", "≈") if any(equations.left_out.values()) else "="
    return [left, *(f"{'=' if side == write(line[1]) else sign} {side}" for side in sides)]


def _nodes_of(node: Node) -> tuple[list[Node], set[Node]]:
    """The nodes of a loss as the textbook has it, and those of them that get a gradient."""
    require_nodes(node, "derived")
    if node.size != 1:
        raise ValueError(
            f"a derivation starts from a scalar, and this node has shape {node.shape}: "
            "reduce it with .sum() or .mean()"
        )
    order = graph.in_order([node])
    _refuse_over(MAX_NODES, len(order), "nodes")
    if not Sweep(order, node.variables()).sources:  # a sweep also refuses an outdated graph
        raise ValueError("there is nothing to derive: the result depends on no variable")
    order = graph.in_order([textbook_graph(order, has_textbook_form)[node]])
    order = graph.in_order([with_algorithms_as_ops(order)])
    return order, Sweep(order, [x for x in order if x.is_variable]).on_path


def _refuse_over(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise ValueError(
            f"this derivation is too big to read, with {count:,} {what} where the limit is "
            f"{limit}: derive one layer or one step, or write it with tensors"
        )


def _backward(equations: Equations) -> Iterator[Line]:
    """For each line and variable: its gradient from those of later lines, and in closed form."""
    order, names, output = equations.order, equations.symbols, equations.order[-1]
    steps = [x for x in reversed(equations.lines) if x is not output and equations.is_step(x)]
    variables = dict.fromkeys(x for node in order for x in (*node.inputs, output) if x.is_variable)
    symbols = {
        x: Term("gradient", (), x.shape, (names[output].data, names[x].data))
        for x in [*steps, *variables]
    }
    deltas = _deltas(equations, steps)
    seed = number(1, output.shape)
    gradients = chain_rule(order, equations.on_path, equations.terms, seed, symbols | deltas)
    closed: dict[Term, Term] = {}  # in terms of the δs
    last_layer: dict[Term, Term] = {}  # the δs that need no other
    for node, symbol in symbols.items():
        if node not in gradients and not node.is_variable:
            continue
        step = gradients.get(node) or number(0, node.shape)
        forms = [equations.shortest(simplified(substituted(step, closed)))]
        if node.is_variable:
            without_delta = simplified(substituted(forms[0], last_layer))
            forms += [without_delta, equations.in_users_names(without_delta)]
        best = [step, *(form for form in forms if form.size <= max(MAX_CLOSED, step.size))][-1]
        if node not in deltas:
            closed[symbol] = best
        elif set(deltas.values()).isdisjoint(subterms([best])):
            last_layer[deltas[node]] = best
        yield [deltas.get(node, symbol), symbol, step, best]


def _deltas(equations: Equations, steps: list[Node]) -> dict[Node, Term]:
    """The gradient of a layer before its activation is called δ, with the layer's number."""
    parts = subterms(term for _, term in equations.lines.values())
    activated = {term.args[0] for term in parts if term.op in ACTIVATIONS}
    layers = [
        x
        for x in reversed(steps)
        if x.shape and (equations.terms[x] in activated or equations.letters.get(x) == "z")
    ]
    deltas = {}
    for layer in layers:
        name = equations.symbols[layer].data
        digits = name[len(name.rstrip("0123456789")) :]
        deltas[layer] = equations.fresh(f"δ{digits}", layer.shape, len(layers) > 1 and not digits)
    return deltas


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


def _notes(
    write: Writer, inputs: Line, counts: dict[Term, int], parts: Line, equations: Equations
) -> Iterator[str]:
    """What the names and the signs stand for, and whatever the formulas take for granted."""
    say, comma = write.prose, write.prose(", ")
    shapes = [write(x) + say(f" {x.shape}") for x in inputs if x.shape]
    for start in range(0, len(shapes), PER_NOTE):
        yield say("shapes: ") + comma.join(shapes[start : start + PER_NOTE])
    if counts:
        yield comma.join(write(name) + say(f" = {n}") for name, n in counts.items())
    if arrays := [write(x) for x in inputs if x.op == "array"]:
        yield say("names given here to plain arrays: ") + comma.join(arrays)
    labels = {term.args[0] for term in parts if term.op == "one_hot"}
    used = {"test" if x.op in OPPOSITE else x.op for x in parts}
    used |= {write.sum_sign(x) for x in parts if x.op == "Σ"}
    for x in (x for x in parts if "softmax" in used or len(x.shape) == 1):
        if x.op in ("symbol", "array") and x not in labels and (axes := terms.sums_to_one_along(x)):
            line = "each row of " if axes[0] else "each column of " if x.shape[1:] else ""
            yield say(line) + write(x) + say(" sums to 1")
    used |= {x.data[1] for x in parts if x.op == "custom"} | {"guard" for _ in equations.left_out}
    yield from (say(note) for sign, note in NOTES.items() if sign in used)
