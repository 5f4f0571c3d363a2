"""Which values get a line of their own, and the letters for what the user has not named."""

from collections import Counter
from collections.abc import Collection, Sequence

from ...core import Node, Sweep
from .equations import ACTIVATIONS, Equations, is_probability, users_name
from .terms import REWRITTEN, Term, factors, negative, subterms, summands, sums_to_one_along

# The fewest symbols that earn a line: for each letter, and for any other term.
LEAST = {"h": 0, "p": 0, "v": 0, "z": 2, "u": 2, "s": 4}
LEAST_IF_REPEATED, LEAST_OTHERWISE = 4, 20


def equations_of(order: list[Node], wanted: Collection[Node]) -> Equations:
    """A first draft, with the user's names alone, shows what else needs one."""
    sources = {*wanted, *(x for x in order if x.is_variable)}
    letters: dict[Node, str] = {}
    for user in order:
        for x in user.inputs or (user,) * (user is order[-1]):
            if x in sources and not (x.op or users_name(x)):
                letters.setdefault(x, _letter_for_variable(user))
    draft = Equations(order, Sweep(order, sources).on_path, letters)
    return Equations(order, draft.on_path, draft.letters | _letters(draft, wanted))


def _letter_for_variable(user: Node) -> str:
    """w for a weight, b for a bias, and θ for any other."""
    op, *before = (x.op.name if x.op else "" for x in (user, *user.inputs))
    return "w" if op == "matmul" else "b" if op == "add" and "matmul" in before else "θ"


def _roles(parts: list[Term]) -> dict[Term, str]:
    """z enters an activation, h or p leaves it, u enters any other function, and v leaves one."""
    roles = {arg: _role(arg, term) for term in parts for arg in term.args if _is_function(term)}
    roles |= {term.args[0]: "z" for term in parts if term.op in ACTIVATIONS}
    activations = [term for term in parts if term.op in ACTIVATIONS]
    hidden = subterms(term.args[0] for term in activations)
    roles |= {x: "h" if x.op in ("tanh", "relu") or x in hidden else "p" for x in activations}
    roles |= {x: "v" for x in parts if x.op == "custom" and x.data[1] == "…"}  # an algorithm's
    feeds_layer = (arg for term in parts if term.op == "@" and term.shape for arg in term.args)
    return roles | {x: "h" for x in feeds_layer if x.op in ("sigmoid", "*", "where", "custom")}


def _letters(draft: Equations, wanted: Collection[Node]) -> dict[Node, str]:
    """The nodes that get a line: those with a role, the repeated, the long, and the output."""
    output = draft.order[-1]
    parts = subterms([draft.terms[output], *(term for _, term in draft.lines.values())])
    roles, uses = _roles(parts), Counter(arg for term in parts for arg in term.args)
    chosen: dict[Node, str] = {}
    named = set(draft.names)
    for node in draft.order[:-1]:
        term = draft.terms[node]
        role = "s" if _is_root(term) else roles.get(term, "")
        # A longer product takes u/s apart, but the backward pass is shortest in terms of it.
        is_scaled = term.op == "*" and "s" in map(chosen.get, node.inputs)
        if is_scaled and term.shape and len(term.args) == 2:
            role, uses[term] = role or "h", 1
        is_used = uses[term] or (role == "s" and uses[term.args[0]])
        is_free = is_used and term.args and term not in named and not _is_half_a_loss(term)
        least = LEAST.get(role, LEAST_IF_REPEATED if uses[term] > 1 else LEAST_OTHERWISE)
        least += role == "u" and bool(term.shape)  # (P - Y)² reads well as it is
        least = least if node in draft.on_path else max(least, 5)
        if node.op and (node in wanted or (is_free and _size(term, named) >= least)):
            chosen[node] = role or "u"
            named.add(term)
    letter = roles.get(draft.terms[output], "y") if output.size != 1 else "L"
    return chosen | ({output: letter} if output.op else {})


def _is_function(term: Term) -> bool:
    is_power = term.op == "^" and term.args[1].data != -1 and not _is_root(term)
    return is_power or term.op not in (*REWRITTEN, "where", "tr")


def _is_root(term: Term) -> bool:
    return term.op == "^" and getattr(term.args[1].data, "denominator", 1) == 2


def _role(arg: Term, function: Term) -> str:
    has_product = any(part.op == "@" for part in summands(arg))
    is_score = has_product and function.op not in ("^", "abs", "norm", "inv", "index")
    return "z" if is_score else "" if arg.op in ("norm", "det") else "u"


def _is_half_a_loss(term: Term) -> bool:
    """Names for z - max(z), Σ exp(z), 1 + exp(z), 1 - p or p[y] would hide a closed form."""
    is_shifted = term.op == "+" and any(x.op == "max" for s in term.args for x in factors(s)[1])
    is_sum_of_exp = term.op in ("Σ", "+") and all(x.op in ("exp", "number") for x in term.args)
    return is_shifted or is_sum_of_exp or (term.op not in ACTIVATIONS and is_probability(term))


def _size(term: Term, named: set[Term]) -> int:
    """The size of a term, once some of its parts have names."""
    return 1 if term in named else term.size + sum(_size(x, named) - x.size for x in term.args)


def letter_for_array(array: Term, parts: Sequence[Term]) -> str:
    """X for what a weight multiplies, y for a target, and c for any other."""
    users = [term for term in parts if {array, negative(array)} & set(term.args)]
    is_factor = any(term.op in ("@", "T") for term in users)
    is_subtracted = any(factors(x)[0] < 0 for term in users if term.op == "+" for x in term.args)
    is_target = is_subtracted or any(term.op == "one_hot" for term in users)
    return "y" if is_target else "x" if is_factor else "y" if sums_to_one_along(array) else "c"
