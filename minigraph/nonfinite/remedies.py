"""Recognise the textbook formulas that break in floating point, and name the safe form."""

from ..core import Node

SOFTMAX = (
    "mg.softmax, mg.log_softmax, mg.logsumexp and mg.cross_entropy subtract the largest score "
    "first, and cannot overflow."
)
LOG_OF_SOFTMAX = "A probability rounded to 0: use mg.log_softmax or mg.cross_entropy on the logits."
LOG_OF_SIGMOID = (
    "A probability rounded to 0 or 1: use mg.binary_cross_entropy or mg.log_sigmoid on the logits."
)
DIVISIONS = ("divide", "reciprocal")


def remedy(order: list[Node], node: Node, phase: str) -> str:
    """Advice for an inf or a NaN that arose at `node`, or "" if there is none to give."""
    name = _name(node)
    if name == "exp":
        return _for_overflow(order, node)
    if name in ("log", "log2", "log10", "log1p"):
        return _for_logarithm(node)
    if name in ("sqrt", "power") and phase == "backward" and (node.raw == 0).any():
        return (
            "A root is infinitely steep at 0: add a small number under it, or leave it out if "
            "it is squared again."
        )
    if name in ("radial", "no_slope"):
        return "norm, std and hypot have no curvature at 0: for a square, use np.sum(x**2) or var."
    if name in ("repeated_values", "repeated_vectors"):
        return (
            "Two eigenvalues or singular values are equal here, or a singular value is 0: use "
            "them only all alike, or move the matrix a little."
        )
    return "Check the data that it was given." if node.op is None else ""


def _name(node: Node) -> str:
    return node.op.name if node.op else ""


def _users(order: list[Node], nodes: list[Node], *names: str) -> list[Node]:
    wanted = set(nodes)
    return [node for node in order if _name(node) in names and not wanted.isdisjoint(node.inputs)]


def _for_overflow(order: list[Node], exp: Node) -> str:
    same = [node for node in order if _name(node) == "exp" and node.inputs[0] is exp.inputs[0]]
    sums = _users(order, same, "add")
    if _users(order, _users(order, same, "sum"), "log", *DIVISIONS):
        return SOFTMAX
    if any(all(_name(source) == "exp" for source in total.inputs) for total in sums):
        return "mg.logaddexp, mg.softmax and mg.tanh add exponentials without overflow."
    if _users(order, sums, "log") or _users(order, [exp], "log1p"):
        return "mg.softplus(x) is log(1 + exp(x)) without the overflow."
    if _users(order, sums, *DIVISIONS, "power"):
        return (
            "mg.sigmoid(x) is 1 / (1 + exp(-x)) without the overflow, and "
            "mg.binary_cross_entropy is its loss."
        )
    return ""


def _for_logarithm(log: Node) -> str:
    """Look a few steps back for the probability whose log was taken."""
    layer = list(log.inputs)
    for _ in range(4):
        for node in layer:
            group = node.group.name if node.group else ""
            below = node.inputs[-1] if _name(node) in DIVISIONS else node
            has_exp = below is not node and any(_name(part) == "exp" for part in below.inputs)
            if group == "softmax" or (has_exp and _name(below) == "sum"):
                return LOG_OF_SOFTMAX
            if group == "sigmoid" or has_exp:
                return LOG_OF_SIGMOID
            if _name(node) == "sum" and _name(node.inputs[0]) == "exp":
                return "mg.logsumexp and mg.log_softmax stay finite when every exp rounds to 0."
        layer = [source for node in layer for source in node.inputs]
    return ""
