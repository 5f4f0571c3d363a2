"""A gate in the table and on the page: as a formula, and as a rule for its gradient."""

from collections.abc import Sequence

from ...core import Array, Node, Sweep, graph
from ...core.textbook import textbook_graph
from ...ops.indexing import index_text
from ..derive import terms
from ..derive.composites import has_textbook_form
from ..derive.constants import as_data, literal
from ..derive.reading import SATURATED, term_of
from ..derive.rules import chain_rule, rule_of
from ..derive.terms import ONE, Term, add, negative, subterms, symbol
from ..derive.writing import TableWriter
from ..scene.gradients import GateFunction
from ..scene.numerals import number
from ..scene.scene import Gate
from ..scene.symbols import INFIX, enclosed, settings

MAX_OPERANDS = 6  # in a formula
MAX_NODES, MAX_SIZE = 60, 24  # nodes of a gate, and symbols of a rule, that is still written out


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


def filled_in(gate: Gate, values: Sequence[Array], digits: int) -> str:
    """The formula with numbers in place of names; for tensors, how their shapes combine."""
    tensors = sum(bool(value.shape) for value in values)
    if tensors and not (tensors == 2 and gate.name in INFIX):
        return ""
    return formula(gate, [str(value.shape or number(value, digits)) for value in values])


def rules(gate: GateFunction, i: int, names: dict[Node, str], is_slope: bool) -> list[str]:
    """How a gradient reaches operand i, if a short formula says so, and then slips of it.

    The formula is the local slope, or else one in `upstream`.
    """
    if max(len(gate.operands), len(gate.nodes)) > MAX_NODES:
        return []
    wire, source = gate.wire, gate.operands[i]
    upstream = ONE if is_slope else symbol("upstream", wire.shape)
    known = {x: symbol(names[x], x.shape) if x in names else literal(x) for x in gate.operands}
    if gate.is_box:
        out, term = _through_box(gate.nodes, known, source, upstream)
    else:
        out = known[wire] = term_of(wire, [known[x] for x in gate.operands])
        term = rule_of(wire, i, upstream, known, summed=False)
    if term:
        term = terms.simplified(term)
        counts = {x: terms.number(x.data) for x in subterms([term]) if x.op == "count"}
        term = terms.substituted(term, counts)
    if not term or term.size > MAX_SIZE or {"array", "backward"} & {x.op for x in subterms([term])}:
        return []
    write = TableWriter(_shorthand(out, names[wire], source))
    if term.shape != source.shape:
        return [f"{write(term)}, {how} over the broadcast" for how in ("summed", "averaged")]
    return list(dict.fromkeys(map(write, [term] if is_slope else _with_slips(term))))


def _with_slips(term: Term) -> list[Term]:
    """A term, and the same with a wrong sign in a sum, without its coefficient, and with both."""
    sums = [x for x in subterms([term]) if x.op == "+"][:1]
    wrong = (terms.substituted(term, {x: add(*x.args[:-1], negative(x.args[-1]))}) for x in sums)
    both = [term, *wrong]
    return [*both, *(terms.product(1, terms.factors(x)[1], x.shape) for x in both)]


def _through_box(
    inside: list[Node], known: dict[Node, Term], source: Node, upstream: Term
) -> tuple[Term, Term | None]:
    """A composite's result, and what the chain rule makes of `upstream` on the way to `source`."""
    result = textbook_graph(inside, has_textbook_form)[inside[-1]]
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
        mirrored = TableWriter({})(terms.function("sigmoid", negative(out.args[0])))
        return {out: name, add(ONE, negative(out)): mirrored}
    return {} if out.op in ("exp", "symbol", "number", "*", "+", "^") else {out: name}
