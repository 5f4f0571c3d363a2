"""A gate in the table and on the page: as a formula, and as a rule for its gradient."""

import math
from collections.abc import Callable, Collection, Hashable, Sequence

from ...core import Node, Sweep, graph
from ...core.textbook import textbook_twins
from ...ops.indexing import index_text
from ..derive.composites import has_textbook_form
from ..derive.constants import as_data, literal
from ..derive.reading import SATURATED, term_of
from ..derive.rules import chain_rule, rule_of
from ..derive.terms import ONE, Term, add, function, negative, simplified, subterms, symbol
from ..derive.writing import TableWriter
from ..picture.faces import INFIX, enclosed, settings
from ..scene.numerals import number
from ..scene.scene import Gate, Scene

MAX_OPERANDS = 6  # in a formula
MAX_NODES, MAX_SIZE = 60, 24  # nodes of a gate, and symbols of a rule, that is still written out
FIRST_BLANK = 0xE000  # private characters stand for the wires, until their names are filled in


def terms(scene: Scene, operands: Sequence[Node], write: Callable[[Node], str]) -> list[str]:
    """Operands in writing: wires as `write` has them, and plain numbers as themselves."""
    return [write(node) if node in scene.gates else number(node.raw) for node in operands]


def formula(gate: Gate, operands: Sequence[str]) -> str:
    """A gate applied to some operands: `w × x`, `exp(z)`."""
    name, node = gate.name, gate.outputs[0]
    if gate.box is None:
        if name in INFIX and len(operands) == 2:
            left = enclosed(operands[0]) if name == "power" else operands[0]
            return f"{left} {INFIX[name]} {enclosed(operands[1])}"
        if name == "negative":
            return f"-{enclosed(operands[0])}"
        if name == "getitem" and "key" in node.params:
            return f"{operands[0]}[{index_text(node.params['key'], operands[1:])}]"
    listed = [*operands[:MAX_OPERANDS], "…" * (len(operands) > MAX_OPERANDS), settings(gate)]
    arguments = ", ".join(filter(None, listed))
    # A composite's wires need not be in the order of its arguments, so do not write a call.
    return f"{name} of {arguments}" if gate.box and len(operands) > 1 else f"{name}({arguments})"


def filled_in(scene: Scene, gate: Gate, operands: Sequence[Node]) -> str:
    """The formula with numbers in place of names; for tensors, how their shapes combine."""
    tensors = sum(bool(node.shape) for node in operands)
    if tensors and not (tensors == 2 and gate.name in INFIX):
        return ""
    return formula(gate, terms(scene, operands, lambda n: str(n.shape or number(n.raw))))


class Rules:
    """Writes the rules of a scene's edges. A loop of scalars repeats a few, so they are kept."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._known: dict[Hashable, str] = {}

    def __call__(self, wire: Node, operands: Sequence[Node], i: int, is_slope: bool) -> str:
        """How the gradient of `wire` reaches operand i: the slope, or a formula in `upstream`."""
        scene, gate = self.scene, self.scene.gates[wire]
        inside = scene.behind(wire)[1] if gate.box and len(operands) <= MAX_NODES else [wire]
        text = ""
        if max(len(operands), len(inside)) <= MAX_NODES:
            wires = [x for x in dict.fromkeys([*operands, wire]) if x in scene.gates]
            blanks = {x: chr(FIRST_BLANK + place) for place, x in enumerate(wires)}
            key = gate.name, i, _pattern([*operands, *inside], blanks) or wire
            if key not in self._known:
                self._known[key] = _rule(gate, inside, operands, i, blanks, is_slope)
            text = self._known[key].translate({ord(blanks[x]): scene.names[x] for x in wires})
        return text or f"{'slope of' if is_slope else 'upstream, back through'} {gate.name}"


def _pattern(nodes: list[Node], wires: Collection[Node]) -> Hashable:
    """All that a scalar gate's formula depends on: its ops, its numbers, ties and saturation."""
    if any(x.shape or x.params or not math.isfinite(x.raw) for x in nodes):
        return None
    values = [0, 1, -1, *(x.raw.item() for x in nodes)]
    places = {x: place for place, x in enumerate(nodes)}
    return tuple(
        (
            (x.op, *map(places.get, x.inputs)) if x is nodes[-1] or x not in wires else places[x],
            (values.index(value), value > SATURATED, value < -SATURATED, x.dtype),
            value if x.op is None and x not in wires else None,
        )
        for x, value in zip(nodes, values[3:], strict=True)
    )


def _rule(
    gate: Gate,
    inside: list[Node],
    operands: Sequence[Node],
    i: int,
    names: dict[Node, str],
    is_slope: bool,
) -> str:
    """An edge's formula, or nothing if it has no short one."""
    wire = inside[-1]
    upstream = ONE if is_slope else symbol("upstream", wire.shape)
    known = {x: symbol(names[x], x.shape) if x in names else literal(x) for x in operands}
    if gate.box:
        out, term = _through_box(inside, known, operands[i], upstream)
    else:
        out = known[wire] = term_of(wire, [known[x] for x in operands])
        term = rule_of(wire, i, upstream, known, summed=False)
    term = term and simplified(term)
    if not term or term.size > MAX_SIZE or {"array", "backward"} & {x.op for x in subterms([term])}:
        return ""
    text = TableWriter(_shorthand(out, names[wire], operands[i]))(term)
    return text if term.shape == operands[i].shape else f"{text}, summed over the broadcast"


def _through_box(
    inside: list[Node], known: dict[Node, Term], source: Node, upstream: Term
) -> tuple[Term, Term | None]:
    """A composite's result, and what the chain rule makes of `upstream` on the way to `source`."""
    result = textbook_twins(inside, has_textbook_form)[inside[-1]]
    order = graph.in_order([result], since=max(node.born for node in inside))
    known = {x: term if x is source else as_data(term, x) for x, term in known.items()}
    known = graph.rewrite(order, lambda x, args: term_of(x, args, True), known)
    # An operand may have been computed from another, but that is not this box's doing.
    ops = [x for x in order if x.born > inside[-1].born]
    on_path = Sweep(ops, [source]).on_path
    return known[result], chain_rule(ops, on_path, known, upstream, {}).get(source)


def _shorthand(out: Term, name: str, x: Node) -> dict[Term, str]:
    """A rule may use the gate's result, but not where 1 − σ would round to 0."""
    if out.op == "sigmoid" and (x.raw > SATURATED).all():
        mirrored = TableWriter({})(function("sigmoid", negative(out.args[0])))
        return {out: name, add(ONE, negative(out)): mirrored}
    return {} if out.op in ("exp", "symbol", "number", "*", "+", "^") else {out: name}
