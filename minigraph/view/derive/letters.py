"""Choose the values that get a line of their own, and a letter for each that has no name.

A letter tells the role of a value, as it does in a textbook:

- z goes into an activation. h comes out of a hidden layer, and p is a probability.
- s is a root, v is the result of an algorithm, and u is any other step.
- L is a loss, and y is the output of a layer.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from ...core import Node, Sweep
from ..algebra.simplify import ALGEBRA
from ..algebra.terms import Term, subterms, sums_to_one_along
from ..scene.scene import op_name
from .equations import ACTIVATIONS, Equations, is_probability
from .names import users_name

# A value gets a line only if its formula has at least so many symbols.
LEAST_FOR_ROLE = {"h": 0, "p": 0, "v": 0, "z": 2, "u": 2, "s": 4}
LEAST_IF_REPEATED, LEAST_OTHERWISE = 4, 20  # for a value that has no role
LEAST_FOR_DATA = 5  # for a value that depends on no variable


def equations_of(order: list[Node], wanted: Collection[Node]) -> Equations:
    """The forward equations of a graph. Each `wanted` node gets a name in them.

    We make them twice. A draft with only the user's names shows which other values need a letter.
    """
    sources = {*wanted, *(x for x in order if x.is_variable)}
    unnamed = {x for x in sources if not (x.op or users_name(x))}
    letters: dict[Node, str] = {}
    for user in order:
        for x in filter(unnamed.__contains__, user.inputs):
            letters.setdefault(x, _letter_for_variable(user))
    output = order[-1]
    if output in unnamed:  # the whole graph is one variable
        letters[output] = "θ"
    draft = Equations(order, Sweep(order, sources).on_path, letters)
    return Equations(order, draft.on_path, draft.letters | _letters(draft, wanted))


def _letter_for_variable(user: Node) -> str:
    """The letter for a variable that `user` takes: w for a weight, b for a bias, or else θ."""
    match op_name(user):
        case "matmul":
            return "w"
        case "add" if "matmul" in map(op_name, user.inputs):
            return "b"
    return "θ"


def _letters(draft: Equations, wanted: Collection[Node]) -> dict[Node, str]:
    """Letters for the output, the wanted nodes, and values that have a role, repeat or are long."""
    output = draft.output
    result = draft.terms[output]
    parts = subterms([result, *draft.lines.values()])
    roles = _roles(parts)
    uses = Counter(arg for term in parts for arg in term.args)
    chosen: dict[Node, str] = {}
    named = set(draft.names)
    for node in draft.order[:-1]:
        term = draft.terms[node]
        role, count = roles.get(term, ""), uses[term]
        if _is_root(term):  # √v may be used only as another power of v
            role, count = "s", count + uses[term.arg]
        elif _is_scaled(term) and "s" in map(chosen.get, node.inputs):
            # A longer product takes u/s apart, but the backward pass is shortest with u/s.
            role, count = role or "h", 1
        least = _least_size(term, role, count, is_data=node not in draft.on_path)
        if node.op and (node in wanted or _deserves_line(term, count, named, least)):
            chosen[node] = role or "u"
            named.add(term)
    if output.op:
        chosen[output] = "L" if output.size == 1 else roles.get(result, "y")
    return chosen


def _least_size(term: Term, role: str, uses: int, is_data: bool) -> int:
    """How many symbols a term must have to get a line."""
    least = LEAST_FOR_ROLE.get(role, LEAST_IF_REPEATED if uses > 1 else LEAST_OTHERWISE)
    if role == "u" and term.shape:
        least += 1  # (P - Y)² reads well as it is
    return max(least, LEAST_FOR_DATA) if is_data else least


def _deserves_line(term: Term, uses: int, named: set[Term], least: int) -> bool:
    """Whether a term is used, can take a name, and has at least `least` symbols."""
    if uses == 0 or not term.args or term in named:
        return False
    return not _would_hide_a_loss(term) and _size(term, named) >= least


def _size(term: Term, named: set[Term]) -> int:
    """The size of a term, if each of its `named` parts is written as one symbol."""
    if term in named:
        return 1
    return term.size + sum(_size(x, named) - x.size for x in term.args)


def _would_hide_a_loss(term: Term) -> bool:
    """Whether a term is z - max(z), Σ exp(z), 1 + exp(z), 1 - p or p[y].

    If one of these had a name, the algebra could not reach a closed form such as p - y.
    """
    factors = [x for part in term.args for x in part.powers]
    if term.op == "+" and any(x.op == "max" for x in factors):
        return True
    if term.op in ("Σ", "+") and all(x.op in ("exp", "number") for x in term.args):
        return True
    return term.op not in ACTIVATIONS and is_probability(term)


def _roles(parts: list[Term]) -> dict[Term, str]:
    """The letter for each part of a formula that has a role. A later rule here beats an earlier."""
    functions = filter(_is_function, parts)
    roles = {arg: _role_of_operand(arg, term) for term in functions for arg in term.args}
    scores = [term.arg for term in parts if term.op in ACTIVATIONS]
    roles |= dict.fromkeys(scores, "z")
    return roles | _roles_of_results(parts, hidden=subterms(scores))


def _roles_of_results(parts: list[Term], hidden: list[Term]) -> dict[Term, str]:
    """The letters h, p and v. The `hidden` terms are those that go into some later activation."""
    layers = [term for term in parts if term.op == "@" and term.shape]
    layer_inputs = {arg for layer in layers for arg in layer.args}
    roles = {}
    for term in parts:
        match term.op:
            case "sigmoid" | "*" | "where" | "custom" | "algorithm" if term in layer_inputs:
                roles[term] = "h"
            case "tanh" | "relu":
                roles[term] = "h"
            case "sigmoid" | "softmax":
                roles[term] = "h" if term in hidden else "p"
            case "algorithm":
                roles[term] = "v"
    return roles


def _is_function(term: Term) -> bool:
    """Whether a term is the outer function for a step of the chain rule, as sin(u) or u² is."""
    if term.op == "^":
        return term.exponent.data != -1 and not _is_root(term)
    return term.op not in (*ALGEBRA, "where", "tr")


def _is_root(term: Term) -> bool:
    return term.op == "^" and term.exponent.is_number and term.exponent.data.denominator == 2


def _is_scaled(term: Term) -> bool:
    """Whether a term is a tensor with two factors, as u/s is."""
    return term.op == "*" and term.ndim > 0 and len(term.args) == 2


def _role_of_operand(operand: Term, function: Term) -> str:
    """The z of exp(z) if it has a matrix product in it, as a layer's score does. Else it is u."""
    has_product = any(part.op == "@" for part in operand.summands)
    if has_product and function.op not in ("^", "abs", "norm", "inv", "index"):
        return "z"
    return "" if operand.op in ("norm", "det") else "u"  # log(det(A)) reads well as it is


def letter_for_array(array: Term, parts: Sequence[Term]) -> str:
    """The letter for a plain array: y for a target, x in a matrix product, m for a mask, or c."""
    signed = {array, -array}
    users = [term for term in parts if signed.intersection(term.args)]
    ops = {term.op for term in users}
    if "one_hot" in ops or any(map(_subtracts, users)):
        return "y"
    if ops & {"@", "T"}:
        return "x"
    if "where" in ops and array.fixed.dtype == bool:
        return "m"
    return "y" if sums_to_one_along(array) else "c"


def _subtracts(term: Term) -> bool:
    """Whether a term is a difference such as p - y, or a product with a minus such as -y z."""
    return term.op in ("+", "*") and any(x.coefficient < 0 for x in term.args)
