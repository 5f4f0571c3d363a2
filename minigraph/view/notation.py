"""How a gate is written: on its face, as a formula, and as a rule for its gradient."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from ..core import Node
from ..ops import BUILT_IN, indexing
from .numerals import number, one_line
from .scene import Gate, Scene

MAX_OPERANDS = 6  # in a formula

# fmt: off
INFIX = {
    "add": "+", "subtract": "−", "multiply": "×", "divide": "÷", "power": "^", "matmul": "@",
    "remainder": "%", "floor_divide": "//", "less": "<", "less_equal": "≤", "greater": ">",
    "greater_equal": "≥", "equal": "==", "not_equal": "≠", "bitwise_and": "&", "bitwise_or": "|",
}
FACES = {
    "negative": "×-1", "reciprocal": "1/x", "square": "x²", "sqrt": "√", "abs": "|x|",
    "maximum": "max", "minimum": "min",
}
# The local slope for each input of an op that works entry by entry. {out} is the op's result.
SLOPES = {
    "add": ("1", "1"), "subtract": ("1", "-1"), "multiply": ("{1}", "{0}"), "negative": ("-1",),
    "divide": ("1/{1}", "-{0}/{1}²"), "reciprocal": ("-1/{0}²",), "square": ("2 × {0}",),
    "power": ("{1} × {0}^({1} − 1)", "{out} × log({0})"), "sqrt": ("1/(2 × {out})",),
    "exp": ("exp({0})",), "expm1": ("exp({0})",), "log": ("1/{0}",), "log1p": ("1/(1 + {0})",),
    "log2": ("1/({0} × log(2))",), "log10": ("1/({0} × log(10))",), "abs": ("sign({0})",),
    "sin": ("cos({0})",), "cos": ("-sin({0})",), "tan": ("(1 + {out}²)",),
    "sinh": ("cosh({0})",), "cosh": ("sinh({0})",), "tanh": ("(1 − {out}²)",),
    "arcsin": ("1/sqrt(1 − {0}²)",), "arccos": ("-1/sqrt(1 − {0}²)",), "arctan": ("1/(1 + {0}²)",),
    "sigmoid": ("{out} × (1 − {out})",), "softplus": ("sigmoid({0})",),
    "log_sigmoid": ("sigmoid(-{0})",), "relu": ("({0} > 0)",),
}
# The whole rule of some other ops.
RULES = {
    "matmul": ("upstream @ {1}ᵀ", "{0}ᵀ @ upstream"),
    "where": ("", "upstream where {0}", "upstream where not {0}"),
    "maximum": ("upstream where {0} is the larger", "upstream where {1} is the larger"),
    "minimum": ("upstream where {0} is the smaller", "upstream where {1} is the smaller"),
    "sum": ("upstream, copied to each term",), "mean": ("upstream ÷ the number of terms",),
    "max": ("upstream, at the largest entry",), "min": ("upstream, at the smallest entry",),
    "reshape": ("upstream, shaped back",), "transpose": ("upstream, transposed back",),
    "broadcast_to": ("upstream, summed over the copies",),
    "getitem": ("upstream, added back where it was picked",),
    "logsumexp": ("upstream × softmax({0})",),
    "softmax": ("{out} × (upstream − sum(upstream × {out}))",),
    "log_softmax": ("upstream − exp({out}) × sum(upstream)",),
}
LOSSES = {
    "cross_entropy": "(softmax({0}) − {1})", "binary_cross_entropy": "(sigmoid({0}) − {1})",
    "mse": "2 × ({0} − {1})",
}
# fmt: on


def op_name(gate: Gate) -> str:
    """The name of a gate's composite or primitive."""
    maker = gate.box or gate.outputs[0].op
    return one_line(maker.name) if maker else ""


def face(scene: Scene, gate: Gate) -> str:
    """What is written on a gate, with its plain numbers in it: +1, ×-1, 1/x, max(x, 0)."""
    name, node = op_name(gate), gate.outputs[0]
    if gate.box:
        return name
    letters = iter("xyz")
    plain = [source not in scene.gates for source in gate.inputs]
    if name == "getitem" and "key" in node.params:
        return _index(node, "ijklmn".ljust(len(node.inputs), "n"))
    if not any(plain):
        return FACES.get(name) or ("xʸ" if name == "power" else INFIX.get(name, name))
    terms = [
        number(source.raw) if written else next(letters)
        for source, written in zip(gate.inputs, plain, strict=True)
    ]
    if name not in INFIX or len(terms) != 2:
        return f"{FACES[name] if name in ('maximum', 'minimum') else name}({', '.join(terms)})"
    return _infix_face(name, *terms)


def _infix_face(name: str, left: str, right: str) -> str:
    if name in ("add", "multiply") and right == "x":
        left, right = right, left
    if name == "power":
        raised = {"1": "", "2": "²", "3": "³", "x": "ˣ"}.get(right, f"^{right}")
        return enclosed(left) + raised
    if name in ("add", "subtract"):
        right = enclosed(right)
    if left == "x":
        return INFIX[name] + right
    return left + ("/" if name == "divide" else INFIX[name]) + right


def settings(gate: Gate) -> str:
    """The keywords of a primitive that its wires do not give away, such as an axis."""
    if gate.box:
        return ""
    node, words = gate.outputs[0], []
    for key, value in node.params.items():
        if key == "axis" and isinstance(value, tuple):
            if len(value) < node.inputs[0].ndim:
                words.append(f"axis={value[0] if len(value) == 1 else value}")
        elif key == "subscripts":
            words.append(str(value))
        elif key not in ("key", "keys", "shape", "edges", "keepdims", "axes", "classes"):
            words.append(f"{key}={value}")
    return one_line(", ".join(words), limit=40)


def terms(scene: Scene, operands: Sequence[Node], write: Callable[[Node], str]) -> list[str]:
    """Operands in writing: wires as `write` has them, and plain numbers as themselves."""
    return [write(node) if node in scene.gates else number(node.raw) for node in operands]


def formula(gate: Gate, operands: Sequence[str]) -> str:
    """A gate applied to some operands: `w × x`, `exp(z)`."""
    name, node = op_name(gate), gate.outputs[0]
    if gate.box is None:
        if name in INFIX and len(operands) == 2:
            left = enclosed(operands[0]) if name == "power" else operands[0]
            return f"{left} {INFIX[name]} {enclosed(operands[1])}"
        if name == "negative":
            return f"-{enclosed(operands[0])}"
        if name == "getitem" and "key" in node.params:
            return operands[0] + _index(node, operands[1:])
    listed = [*operands[:MAX_OPERANDS], "…" * (len(operands) > MAX_OPERANDS), settings(gate)]
    arguments = ", ".join(filter(None, listed))
    # A composite's wires need not be in the order of its arguments, so do not write a call.
    return f"{name} of {arguments}" if gate.box and len(operands) > 1 else f"{name}({arguments})"


def filled_in(scene: Scene, gate: Gate, operands: Sequence[Node]) -> str:
    """The formula with numbers in place of names; for tensors, how their shapes combine."""
    tensors = sum(bool(node.shape) for node in operands)
    if tensors and not (tensors == 2 and op_name(gate) in INFIX):
        return ""
    return formula(gate, terms(scene, operands, lambda n: str(n.shape or number(n.raw))))


def enclosed(term: str) -> str:
    """A negative term in brackets, so that it can follow a sign."""
    return f"({term})" if term.startswith("-") else term


def _index(node: Node, arrays: Sequence[str]) -> str:
    def written(part: Any) -> str:
        if isinstance(part, slice):
            ends = ("" if end is None else str(end) for end in (part.start, part.stop, part.step))
            return ":".join(ends).removesuffix(":")
        return "…" if part is ... else str(part)

    return f"[{', '.join(map(written, indexing.join(node.params['key'], arrays)))}]"


def slope(gate: Gate, i: int, operands: Sequence[str], out: str) -> str:
    """The formula for the local slope of input i, where the textbooks have one."""
    text = _looked_up(SLOPES, gate, i, [*map(enclosed, operands[:3])], out)
    if text and op_name(gate) == "power" and i == 0 and re.fullmatch(r"-?\d+(\.\d+)?", operands[1]):
        return (
            f"{operands[1]} × {_infix_face('power', operands[0], number(float(operands[1]) - 1))}"
        )
    return text


def rule(gate: Gate, i: int, operands: Sequence[str], wire: Node, out: str) -> str:
    """How the upstream gradient on `wire` becomes the contribution to input i."""
    name = op_name(gate) if _is_ours(gate) else ""
    if name == "matmul" and len(operands) == 2 and 1 in (node.ndim for node in gate.inputs):
        return _vector_product_rule(gate, i, operands)
    if gate.box and name in LOSSES and (text := _loss_rule(gate, i, operands, wire)):
        return text
    if name in ("stack", "concatenate") and not gate.box:
        return "its own slice of the upstream"
    if local := slope(gate, i, operands, out):
        text = {"1": "upstream", "-1": "-upstream"}.get(local, f"upstream × {enclosed(local)}")
    elif not (text := _looked_up(RULES, gate, i, operands, out)):
        return f"upstream, back through {op_name(gate)}"
    stretched = gate.inputs[i].shape != wire.shape
    if stretched and (local or name in ("where", "maximum", "minimum")):
        return f"{text}, summed over the broadcast"
    return text


def _loss_rule(gate: Gate, i: int, operands: Sequence[str], wire: Node) -> str:
    """Prediction minus target, if the other wire is known to be the target."""
    if len(operands) != 2:
        return ""
    name, own, other = op_name(gate), gate.inputs[i], gate.inputs[1 - i]
    if name != "mse" and other in gate.takes_gradient:
        return ""
    target = operands[1 - i] if other.shape == own.shape else f"one_hot({operands[1 - i]})"
    is_mean = wire.group is not gate.box and wire.group is not None and wire.group.name == "mean"
    count = math.prod(own.shape[:-1] if name == "cross_entropy" else own.shape) if is_mean else 1
    text = "upstream × " + LOSSES[name].format(operands[i], target)
    return text if count == 1 else f"{text} ÷ {count}"


def _vector_product_rule(gate: Gate, i: int, operands: Sequence[str]) -> str:
    a, b = operands
    own, other = gate.inputs[i].ndim, gate.inputs[1 - i].ndim
    if other == 1 and own == 1:
        return f"upstream × {operands[1 - i]}"
    if other == 1:
        return (f"outer(upstream, {b})", f"outer({a}, upstream)")[i]
    return RULES["matmul"][i].format(a, b)


def _looked_up(
    table: dict[str, tuple[str, ...]], gate: Gate, i: int, operands: Sequence[str], out: str
) -> str:
    forms = table.get(op_name(gate), ())
    fits = len(forms) == len(operands) or (forms and op_name(gate) == "getitem")
    return forms[i].format(*operands, out=out) if fits and _is_ours(gate) else ""


def _is_ours(gate: Gate) -> bool:
    """A user's op may share its name with one of the library's, but not its rule."""
    if gate.box:
        module = getattr(gate.box.function, "__module__", None) or ""
        return len(gate.outputs) == 1 and module.startswith("minigraph.")
    return gate.outputs[0].op is BUILT_IN.get(op_name(gate))
