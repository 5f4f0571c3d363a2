"""`mg.derive`: the forward equations, and then the chain rule line by line."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from ...core import Array, Node, Sweep, graph
from ...core.textbook import textbook_twins
from ..scene.scene import require_nodes
from .composites import has_textbook_form, with_algorithms_shut
from .equations import ACTIVATIONS, Equations
from .latex import LatexWriter
from .letters import equations_of, letter_for_array
from .rules import chain_rule
from .terms import (
    OPPOSITE,
    Term,
    is_eye,
    number,
    simplified,
    substituted,
    subterms,
    sums_to_one_along,
)
from .writing import Writer

MAX_NODES, MAX_LINES, MAX_SIZE = 500, 120, 150  # the last is in symbols, of one formula
MAX_CLOSED = 24  # symbols, of a closed form that is still worth showing
MAX_ON_A_ROW, PER_NOTE = 18, 6  # symbols, in LaTeX; shapes

Line = list[Term]  # terms that are equal
Note = list[str | Term]
Row = list[str]  # a line in writing


@dataclass(frozen=True, repr=False)
class Derivation:
    """The derivation of a gradient. `str` gives it as text, and a notebook typesets it.

    `values` has the entries of each input, and each count such as N, by its name in the formulas.
    """

    values: dict[str, Array]
    _forward: list[Line]
    _backward: list[Line]
    _notes: list[Note]
    _names: Mapping[Term, str]
    _is_exact: bool

    def _rows(self, writer: type[Writer], about: str) -> tuple[list[Row], list[Row], list[str]]:
        """The three blocks in writing. Each side but the first has its sign in front."""
        write = writer(self._names, subterms(chain(*self._forward, *self._backward)))
        forward, backward = [], []
        for name, term in self._forward:
            is_own = self._names.get(term) == name.data
            forward.append([write(name), f"= {write.defined(term)[0] if is_own else write(term)}"])
        for line in self._backward:
            left, *sides = dict.fromkeys(map(write, line))
            signs = ("=" if self._is_exact or x == write(line[1]) else about for x in sides)
            backward.append([left, *(f"{sign} {x}" for sign, x in zip(signs, sides, strict=True))])
        pieces = (
            (write(x) if isinstance(x, Term) else write.prose(x) for x in n) for n in self._notes
        )
        return forward, backward, list(map("".join, pieces))

    def __str__(self) -> str:
        def aligned(rows: list[Row]) -> list[str]:
            width = max((len(row[0]) for row in rows), default=0)
            return [" ".join([row[0].ljust(width), *row[1:]]) for row in rows]

        forward, backward, notes = self._rows(Writer, "≈")
        blocks = {"Forward": aligned(forward), "Backward": aligned(backward), "Where": notes}
        return "\n\n".join("\n  ".join([title, *rows]) for title, rows in blocks.items() if rows)

    __repr__ = __str__

    @property
    def latex(self) -> str:
        """An `align*` environment, which needs amsmath alone."""
        # pdfLaTeX stops at a letter that its fonts lack, so give that letter's number.
        body = re.sub(r"[^\0-\x7f]", lambda c: f"[U+{ord(c[0]):04X}]", self._aligned())
        return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle \\begin{{aligned}}\n{self._aligned()}\n\\end{{aligned}}$"

    def _aligned(self) -> str:
        forward, backward, notes = self._rows(LatexWriter, r"\approx")
        steps = []
        for (left, *sides), line in zip(backward, self._backward, strict=True):
            if len(sides) > 1 and sum(term.size for term in line) > MAX_ON_A_ROW:
                sides[-1] = f"\\\\\n&{sides[-1]}"
            steps.append(f"{left} &{' '.join(sides)}")
        blocks = [" &".join(row) for row in forward], steps, [f"&{note}" for note in notes]
        return " \\\\[1.5ex]\n".join(" \\\\\n".join(rows) for rows in blocks if rows)


def derive(node: Node) -> Derivation:
    """The gradient of a scalar, worked out as on a blackboard. It changes no `.grad`.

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
    equations = equations_of(*_textbook_graph(node))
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
    notes = [*_legend([x for x in inputs if x in parts], counts), *_remarks(parts, equations)]
    is_exact = not any(equations.left_out.values())
    return Derivation(values, forward, backward, notes, equations.names, is_exact)


def _textbook_graph(node: Node) -> tuple[list[Node], set[Node]]:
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
    order = graph.in_order([textbook_twins(order, has_textbook_form)[node]])
    order = graph.in_order([with_algorithms_shut(order)])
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
        if term.op in letters and term not in equations.names and not is_eye(term):
            name = equations.fresh(letters[term.op], term.shape)
            equations.names[term] = name.data
            uses = (i for i, line in enumerate(forward) if term in subterms(line))
            forward.insert(next(uses, len(forward) - 1), [name, term])


def _legend(inputs: list[Term], counts: dict[Term, int]) -> Iterator[Note]:
    """What the names stand for."""

    def listed(items: list[Note]) -> Note:
        return [piece for item in items for piece in (", ", *item)][1:]

    shapes: list[Note] = [[x, f" {x.shape}"] for x in inputs if x.shape]
    for start in range(0, len(shapes), PER_NOTE):
        yield ["shapes: ", *listed(shapes[start : start + PER_NOTE])]
    if counts:
        yield listed([[name, f" = {n}"] for name, n in counts.items()])
    if arrays := [x for x in inputs if x.op == "array"]:
        yield ["names given here to plain arrays: ", *listed([[x] for x in arrays])]


def _remarks(parts: list[Term], equations: Equations) -> Iterator[Note]:
    """The notation that was used, and whatever the formulas take for granted."""
    ops = {term.op for term in parts}
    labels = {term.args[0] for term in parts if term.op == "one_hot"}
    for x in (x for x in parts if "softmax" in ops or len(x.shape) == 1):
        if x.op in ("symbol", "array") and x not in labels and (axes := sums_to_one_along(x)):
            line = "each row of " if axes[0] else "each column of " if x.shape[1:] else ""
            yield [line, x, " sums to 1"]
    sign_of = Writer({}, parts).sum_sign
    meanings = {"Σ0": "Σᵢ adds up the rows", "Σ1": "Σⱼ adds up the entries of each row"}
    if signs := sorted({sign_of(x) for x in parts if x.op == "Σ"} & set(meanings)):
        yield ["; ".join(meanings[sign] for sign in signs)]
    if not ops.isdisjoint(OPPOSITE):
        yield ["[a condition] is 1 where it holds, and 0 elsewhere"]
    if "backward" in ops:
        yield ["a function named backward is a rule that has no short formula"]
    if any(term.op == "custom" and term.data[1] == "…" for term in parts):
        yield ["dots stand for the other arguments of a function whose steps are left out"]
    if equations.left_out:
        yield ["a clip or a tiny constant that only guards against inf is left out"]
