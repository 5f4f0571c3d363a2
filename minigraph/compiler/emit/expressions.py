"""Write one step as a Python expression, and hand out the names of variables."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Kind
from ...ops import BUILT_IN
from ...ops.indexing import index_text
from ..passes import LARGE, Step
from .runtime import forward_of, require_finite

# How tightly an expression binds, so that it gets brackets only where it needs them.
COMPARISON, OR, XOR, AND, SUM, PRODUCT, UNARY, POWER, ATOM = range(9)

INFIX = {
    "add": ("+", SUM), "subtract": ("-", SUM), "multiply": ("*", PRODUCT), "divide": ("/", PRODUCT),
    "floor_divide": ("//", PRODUCT), "remainder": ("%", PRODUCT), "matmul": ("@", PRODUCT),
    "power": ("**", POWER), "bitwise_and": ("&", AND), "bitwise_or": ("|", OR),
    "bitwise_xor": ("^", XOR), "less": ("<", COMPARISON), "less_equal": ("<=", COMPARISON),
    "greater": (">", COMPARISON), "greater_equal": (">=", COMPARISON), "equal": ("==", COMPARISON),
    "not_equal": ("!=", COMPARISON), "sparse_product": ("@", PRODUCT),
}  # fmt: skip
METHODS = ("sum", "max", "min", "prod", "cumsum", "argmax", "argmin", "any", "all")

NOUNS = {
    "add": "total", "sum": "total", "dot": "total", "subtract": "difference", "multiply": "product",
    "matmul": "product", "divide": "ratio", "max": "peak", "min": "lowest", "where": "choice",
    "getitem": "part", "check_labels": "labels", "check_probabilities": "target", "invert": "mask",
    "abs": "size", "astype": "converted", "reshape": "reshaped", "scatter_add": "scattered",
    "vdot": "total", "sparse_product": "product",
    "zeros": "total", "empty": "whole", "add_at": "total", "rows": "block",
} | {op: "mask" for op, (_, binds) in INFIX.items() if binds <= AND}  # fmt: skip


def is_ufunc(step: Step) -> bool:
    """Whether NumPy has this op as a ufunc of the same name, which can write into an array."""
    is_plain = step.kind is Kind.ELEMENTWISE and step.op != "reciprocal" and not step.params
    return is_plain and isinstance(vars(np).get(step.op), np.ufunc)


def noun(step: Step) -> str:
    """What to call a step's result."""
    op = step.params["primitive"].name if step.op == "custom" else step.op
    return step.hint or NOUNS.get(op, op)


class Text(NamedTuple):
    """An expression."""

    code: str
    binds: int = ATOM

    def within(self, binds: int) -> str:
        """The code as an operand of something that binds so tightly."""
        return self.code if self.binds >= binds else f"({self.code})"


class Names:
    """Hands out identifiers, and holds the objects that the generated code refers to."""

    def __init__(self, *reserved: str) -> None:
        self.namespace: dict[str, Any] = {"np": np, "require_finite": require_finite}
        self._taken = {*self.namespace, *reserved, *keyword.kwlist, "__debug__", "__builtins__"}
        self._taken |= {"start", "rows", "length", "len", "range", "slice", "zip"}  # of the loops
        self._counts: Counter[str] = Counter()
        self._objects: dict[int, str] = {}

    def new(self, hint: str) -> str:
        """An unused identifier. Nothing of a user's name but letters and digits gets into it."""
        letters = unicodedata.normalize("NFKC", hint[:40])  # as Python reads identifiers
        stem = re.sub("_+", "_", "".join(c if f"_{c}".isidentifier() else "_" for c in letters))
        stem = stem.strip("_") if stem.strip("_").isidentifier() else f"v{stem}"
        name = stem = unicodedata.normalize("NFKC", stem)
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem] + 1}"
        self._taken.add(name)
        return name

    def of(self, value: Any, hint: str) -> str:
        """The name under which the generated code finds an object."""
        if id(value) not in self._objects:
            self._objects[id(value)] = name = self.new(hint)
            self.namespace[name] = value
        return self._objects[id(value)]


def constant(step: Step, user: Step | None, names: Names) -> Text:
    """A constant: a bare number if another operand decides its type, as it would in NumPy."""
    value = step.known
    if not isinstance(value, np.generic) or value.itemsize > 8:
        return Text(names.of(value, step.hint or "constant"))
    if user and (user.op in INFIX or is_ufunc(user) or user.op == "where"):
        operands = user.inputs[user.op == "where" :]
        if any(x.known is None and x.dtype == step.dtype for x in operands):
            return number(value)
    return Text(f"np.{step.dtype.name}({number(value).code})")


def number(value: np.generic) -> Text:
    """A number as Python reads it."""
    code = str(value).replace("inf", "np.inf").replace("nan", "np.nan")
    return Text(code, UNARY if code.startswith("-") else ATOM)


def expression(step: Step, operands: Sequence[Text], names: Names) -> Text:
    """The step as an expression of its operands."""
    text = _expression(step, operands, names)
    is_by_columns = "order" in step.params and step.kind is Kind.PRODUCT
    return Text(f"np.asfortranarray({text.code})") if is_by_columns else text


def _expression(step: Step, operands: Sequence[Text], names: Names) -> Text:
    op = step.op
    if _has_kernel(step):
        return Text(_forward_call(step, ", ".join(x.code for x in operands), names))
    if op in INFIX:
        (symbol, binds), (x, y) = INFIX[op], operands
        left = x.within(binds + (binds in (COMPARISON, POWER)))
        return Text(f"{left} {symbol} {y.within(binds + 1)}", binds)
    if op in ("negative", "invert"):
        return Text(("-" if op == "negative" else "~") + operands[0].within(POWER), UNARY)
    if op == "reciprocal":
        return Text(f"1 / {operands[0].within(UNARY)}", PRODUCT)
    if op == "where" and not step.shape and len({x.dtype for x in step.inputs[1:]}) == 1:
        return _scalar_choice(step, operands, names)
    code = _call(step, operands, names)
    may_be_array = op in ("where", "reshape", "transpose") or ... in step.params.get("key", ())
    return Text(f"{code}[()]" if may_be_array and not step.shape else code)


def _scalar_choice(step: Step, operands: Sequence[Text], names: Names) -> Text:
    """Python's own conditional is some fifty times faster than np.where on single numbers."""
    x, y = (
        text if source.known is None else constant(source, None, names)
        for source, text in zip(step.inputs[1:], operands[1:], strict=True)
    )
    return Text(f"({x.code} if {operands[0].code} else {y.code})")


def _call(step: Step, operands: Sequence[Text], names: Names) -> str:
    op, params = step.op, step.params
    first, listed = operands[0].within(ATOM), ", ".join(x.code for x in operands)
    if is_ufunc(step) or op in ("where", "vdot"):
        return f"np.{op}({listed})"
    if op in METHODS:
        return f"{first}.{op}({_reduction_keywords(step)})"
    match op:
        case "require_finite":
            below = f", below={params['below']:.0e}" if params else ""
            return f"require_finite({listed}{below})"
        case "result":
            return f"{first}[{params['index']}]"
        case "kernel":  # a number may come as an array of no axes, which Numba tells apart
            pairs = zip(step.inputs, operands, strict=True)
            given = [y.code if x.shape else f"np.{x.dtype.name}({y.code})" for x, y in pairs]
            return f"{names.of(params['run'], params['name'])}({', '.join(given + params['more'])})"
        case "rows":
            return f"{first}[rows]"
        case "reshape":
            return f"{first}.reshape({params.get('shape', step.shape)})"
        case "transpose":
            return first + (".T" if params["axes"] == (1, 0) else f".transpose{params['axes']}")
        case "broadcast_to":
            return f"np.broadcast_to({listed}, {step.shape})"
        case "astype":
            return f"{first}.astype(np.{step.dtype.type.__name__})"
        case "dot":
            return f"{first}.dot({operands[1].code})"
        case "getitem":
            return f"{first}[{index_text(params['key'], [x.code for x in operands[1:]])}]"
        case "stack" if params["axis"] == 0:  # np.stack takes five times as long for each part
            return f"np.array([{listed}])"
        case "concatenate" | "stack":
            return f"np.{op}([{listed}], axis={params['axis']})"
        case "gather":
            return f"{first}.take({operands[1].code}, mode='wrap')"  # 'wrap' skips a bounds test
        case "add_runs":
            return f"np.add.reduceat({listed})"
        case "gathered":
            return f"[{listed}]"
    return _forward_call(step, listed, names)


def _has_kernel(step: Step) -> bool:
    """Whether the op's own function is faster than NumPy's, as it is for some large arrays."""
    if step.op == "where":
        return step.inputs[0].size >= LARGE // 2 and step.inputs[0].known is None
    return step.op in ("sum", "max", "min") and step.size > 1 and step.inputs[0].size >= 4 * LARGE


def _forward_call(step: Step, listed: str, names: Names) -> str:
    """A call of the primitive's own function, with its keywords written out if they are plain."""
    op, params = step.op, {key: x for key, x in step.params.items() if key != "order"}
    if op != "custom" and step.shape and all(map(_is_literal, params.values())):
        keywords = "".join(f", {key}={value!r}" for key, value in params.items())
        return f"{names.of(BUILT_IN[op].forward, op)}({listed}{keywords})"
    primitive = params["primitive"] if op == "custom" else BUILT_IN[op]
    shape = step.shape if op == "custom" or not step.shape else None
    forward = forward_of(primitive, params["params"] if op == "custom" else params, shape)
    return f"{names.of(forward, primitive.name)}({listed})"


def _is_literal(value: Any) -> bool:
    return all(map(_is_literal, value)) if type(value) is tuple else type(value) in (bool, int, str)


def _reduction_keywords(step: Step) -> str:
    axis = step.params["axis"]
    axes = axis if isinstance(axis, tuple) else (axis,)
    is_whole = axis is None or (axis is axes and len(axes) == len(step.inputs[0].shape))
    keywords = [] if is_whole else [f"axis={axes[0] if len(axes) == 1 else axes}"]
    return ", ".join(keywords + ["keepdims=True"] * bool(step.params.get("keepdims")))
