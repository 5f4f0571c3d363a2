"""What is written on a gate in the picture: +1, ×-1, 1/x, max(x, 0)."""

from ...ops.indexing import index_text
from ..scene.numerals import number
from ..scene.scene import Gate, Scene
from ..scene.symbols import INFIX, enclosed

UNARY = {"negative": "×-1", "reciprocal": "1/{0}", "square": "{0}²", "sqrt": "√", "abs": "|{0}|"}
SHORT = {"maximum": "max", "minimum": "min"}
RAISED = dict(zip("123xyzuvabcd", ["", *"²³ˣʸᶻᵘᵛᵃᵇᶜᵈ"], strict=True))


def free_letters(scene: Scene) -> list[str]:
    """What gates call their operands: x and y, unless the user's own names are in the way."""
    taken = set(scene.names.values())
    letters = "uvabcd" if "x" in taken else "xyzuv"
    return [*(letter for letter in letters if letter not in taken), "□", "○"][:2]


def gate_text(scene: Scene, gate: Gate, letters: list[str]) -> str:
    """A primitive's op, with its plain numbers in it and `letters` for its other operands."""
    name, node = SHORT.get(gate.name, gate.name), gate.outputs[0]
    if name == "getitem" and "key" in node.params:
        return f"[{index_text(node.params['key'], 'ijklmn'.ljust(len(node.inputs), 'n'))}]"
    if name != "power" and all(source in scene.gates for source in gate.inputs):
        return UNARY[name].format(*letters) if name in UNARY else INFIX.get(name, name)
    unused = iter(letters)
    terms = [next(unused) if x in scene.gates else number(x.raw, scene.digits) for x in gate.inputs]
    if name not in INFIX or len(terms) != 2:
        return f"{name}({', '.join(terms)})"
    return _infix(name, terms[0], terms[1], letters[0])


def _infix(name: str, left: str, right: str, letter: str) -> str:
    if name in ("add", "multiply") and right == letter:
        left, right = right, left
    if name == "power":
        return enclosed(left) + RAISED.get(right, f"^{right}")
    if name in ("add", "subtract"):
        right = enclosed(right)
    if left == letter:
        return INFIX[name] + right
    return left + ("/" if name == "divide" else INFIX[name]) + right
