"""What is written on a gate in the picture: +1, ×-1, 1/x, max(x, 0)."""

from ...ops.indexing import index_text
from ..scene.numerals import number, one_line
from ..scene.scene import Gate, Scene

# fmt: off
INFIX = {
    "add": "+", "subtract": "−", "multiply": "×", "divide": "÷", "power": "^", "matmul": "@",
    "remainder": "%", "floor_divide": "//", "less": "<", "less_equal": "≤", "greater": ">",
    "greater_equal": "≥", "equal": "==", "not_equal": "≠", "bitwise_and": "&", "bitwise_or": "|",
}
FACES = {
    "negative": "×-1", "reciprocal": "1/{0}", "square": "{0}²", "sqrt": "√", "abs": "|{0}|",
    "maximum": "max", "minimum": "min",
}
# fmt: on
RAISED = dict(zip("123xyzuvabcd", ["", *"²³ˣʸᶻᵘᵛᵃᵇᶜᵈ"], strict=True))


def free_letters(scene: Scene) -> list[str]:
    """What gates call their operands: x and y, unless the user's own names are in the way."""
    taken = set(scene.names.values())
    letters = "uvabcd" if "x" in taken else "xyzuv"
    return [*(letter for letter in letters if letter not in taken), "□", "○"][:2]


def face(scene: Scene, gate: Gate, letters: list[str], digits: int) -> str:
    """A gate's op, with its plain numbers in it and `letters` for its other operands."""
    name, node = gate.name, gate.outputs[0]
    if gate.box:
        return name
    if name == "getitem" and "key" in node.params:
        return f"[{index_text(node.params['key'], 'ijklmn'.ljust(len(node.inputs), 'n'))}]"
    if all(source in scene.gates for source in gate.inputs):
        if name in FACES:
            return FACES[name].format(*letters)
        return (
            _infix(name, letters[0], letters[1], "") if name == "power" else INFIX.get(name, name)
        )
    unused = iter(letters)
    terms = [next(unused) if x in scene.gates else number(x.raw, digits) for x in gate.inputs]
    if name not in INFIX or len(terms) != 2:
        return f"{FACES[name] if name in ('maximum', 'minimum') else name}({', '.join(terms)})"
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


def enclosed(term: str) -> str:
    """A negative term in brackets, so that it can follow a sign."""
    return f"({term})" if term.startswith("-") else term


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
        elif key not in ("key", "keys", "shape", "edges", "keepdims", "axes", "classes", "rows"):
            words.append(f"{key}={value}")
    return one_line(", ".join(words), limit=40)
