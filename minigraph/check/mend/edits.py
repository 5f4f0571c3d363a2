"""Small edits of a statement, in the user's own spelling and with their own variables.

They come in three sizes, and the search tries the smaller ones first:

1. One token is another: an operator, a number, a variable, a transpose.
2. One factor, term or function is added.
3. A whole local slope is added, or a textbook's formula takes the line's place.
"""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..values import holds_numbers, on_host
from .statements import Statement, value_of
from .words import Words

SIZES = (1, 2, 3)
# We skip edits such as `n ** x.size`. If n is a Python int, that power can take hours to compute.
_HUGE_POWER = re.compile(r"\*\*[( ]*[\w.]+\.size")
_AN_ARGUMENT = re.compile(r"(\w\(+|,)\s*$")  # matches the text before an argument of a call

_TOKENS = {  # what each token may have been meant as
    "+": "- *", "-": "+", "*": "/ @ + - **", "/": "*", "@": "*", "**": "*",
    "=": "+= -= *=", "+=": "= -=", "-=": "+= =", "*=": "/= =", "/=": "*=",
    "<": "<= >", "<=": "> <", ">": "< >= <=", ">=": "> <", "==": "!=", "!=": "==",
    "sum": "mean", "mean": "sum", "min": "max", "max": "min", "sin": "cos", "cos": "sin",
    "minimum": "maximum", "maximum": "minimum", "dot": "outer multiply", "outer": "dot",
}  # fmt: skip

# In a template, e is the part that is replaced. x and y are arrays of its shape, and r a smaller
# one. n is a number, f a function of the user's, and k an axis. See `_options` for the others.
_OF_PART = {
    1: """
        {inner}; {other}; -{signed}; {e}**2; {e} + 1; {e} - 1; 1 - {e}; {e}.T; {e}.copy(); ~{mask};
        {x}; {axis}; {literal} * 2; {literal} / 2; {number}; reversed({sequence});
        {call}axis={k}); {call}keepdims=True); {call}axis={k}, keepdims=True)
    """,
    2: """
        {e} * {n}; {e} / {n}; {e} * {x}; {e} + {x}; {e} - {x}; {e} / {x}; {e} * {r}; {e} / {r};
        {e} + {r}; {e} + {n}; np.maximum({e}, 0); ({e} == {r});
        {f}({e}); np.exp({e}); np.tanh({e}); np.sqrt({e}); np.sign({e}); np.abs({e}); {any};
        {e}.sum(); {e}.sum(axis={k}); {e}.sum(axis={k}, keepdims=True); {e}.mean(axis={k})
    """,
    3: """
        {e} * (1 - {x}**2); {e} * {x} * (1 - {x}); {e} * ({x} > 0); {e} * (1 - {x}); {e} * {f}({x});
        {e} * (1 - np.tanh({x})**2); {e} * np.exp({x}); {e} * np.cos({x}); {e} + {n} * {x};
        {e} + 2 * {n} * {x};
        1 - {x}**2; {x} * (1 - {x}); {x} > 0; {x} <= 0; 1 - np.tanh({x})**2; {f}({x})
    """,
}
# These take the place of a whole value: softmax's backward pass, and that of a normalisation.
_OF_VALUE = """
    {y} * ({x} - ({x} * {y}).sum(axis={k}, keepdims=True));
    ({x} - {x}.mean(axis={k}, keepdims=True) - {y} * ({x} * {y}).mean(axis={k}, keepdims=True)) {by}
"""
# An index that repeats needs np.add.at. A bias may be left out of a penalty, or have been.
_OF_STATEMENT = """
    np.add.at({array}, ({index}), {e}); {array} += {e}; {target} = {target} + {e};
    {target}[1:] += {e}[1:]; {target}[:, 1:] += {e}[:, 1:]; pass
"""


def edits_of(statement: Statement, words: Words, size: int) -> list[str]:
    """The texts that differ from a statement by one edit of some size."""
    texts = []
    if size == 1:
        texts += [
            *_with_other_tokens(statement.text),
            *_reordered(statement),
            *_reassigned(statement),
        ]
    for node in _parts_of(statement.node):
        if size > 1 and not _may_grow(statement, node, words):
            continue
        templates = _OF_PART.get(size, "")
        if size == 3 and node is statement.site.node:
            templates += f"; {_OF_VALUE}"
        before, after = statement.around(node)
        own = statement.text_of(node)
        for new in _filled(templates, _options(statement, node, words)):
            texts.append(f"{before}({new}){after}")
            if own in after and size < 3:  # the same slip may stand twice, as in z * (1 - z)
                texts.append(
                    before + re.sub(rf"(?<![\w.]){re.escape(own)}(?!\w)", f"({new})", own + after)
                )
    return [words.with_numpy(x) for x in dict.fromkeys(texts) if not _HUGE_POWER.search(x)]


def _may_grow(statement: Statement, node: Any, words: Words) -> bool:
    """Whether a factor or a term may be added to a part."""
    if node in getattr(statement.node, "elts", ()) and isinstance(node, ast.Name):
        return False  # what a returned variable lacks belongs on its own line
    before, _ = statement.around(node)
    is_count = _AN_ARGUMENT.search(before) and type(value_of(node, words.scope)) is int
    return not is_count  # np.arange(n * X.size) would fill the memory


def _with_other_tokens(text: str) -> Iterator[str]:
    for token in re.finditer(r"[-+*/<>=!]=|\*\*|\w+|.", text):
        for other in _TOKENS.get(token[0], "").split():
            yield text[: token.start()] + other + text[token.end() :]
    yield re.sub("= ?-", "-= ", text)
    yield re.sub(r"\[:, ?([\w.]+)\]", r"[np.arange(len(\1)), \1]", text)  # one entry of each row
    for keyword in re.finditer(r"(, *)?\w+=-?\w+", text):
        yield text.replace(keyword[0], "")
    for piece, other in itertools.product(re.findall(r"[-\w]*:[-\w]*", text), (":", "1:", ":-1")):
        yield text.replace(piece, other)


def _reordered(statement: Statement) -> Iterator[str]:
    """With two operands, arguments or items in each other's places."""
    for node in ast.walk(statement.site.node):
        children = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
        if isinstance(node, ast.Subscript):
            continue  # an array is no index
        for a, b in itertools.pairwise(children):
            (before, _), (start, after) = statement.around(a), statement.around(b)
            first, second = statement.text_of(a), statement.text_of(b)
            between = start.removeprefix(before + first)
            for form in "{}({}){}({}){}", "{}{}{}{}{}":  # a slice takes no parentheses
                yield form.format(before, second, between, first, after)


def _reassigned(statement: Statement) -> Iterable[str]:
    if statement.target is None:
        return ()
    target = statement.text_of(statement.target)
    array, _, index = target.removesuffix("]").rpartition("[")
    value = f"({statement.text_of(statement.site.node)})"
    return _filled(
        _OF_STATEMENT, {"target": [target], "e": [value], "array": [array], "index": [index]}
    )


def _parts_of(node: Any) -> Iterator[Any]:
    """The expressions that a node reads. Those in a format have no position that can be trusted."""
    is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
    if isinstance(node, ast.expr) and is_read and not isinstance(node, ast.Slice):
        yield node
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _parts_of(child)


def _options(statement: Statement, node: Any, words: Words) -> dict[str, Any]:
    """What each field of a template may stand for, at one part of a statement."""
    text, value = statement.text_of(node), value_of(node, words.scope)
    _, *inner = map(statement.text_of, _parts_of(node))
    options: dict[str, Any] = {"k": "10", "inner": list(filter(words.is_operand, inner))}
    match node:
        case ast.Call():
            options["call"] = [re.sub(r"(?<!\(),?\s*\)$", ", )", text)[:-1]]
        case ast.Constant(int() | float()):
            options |= {"literal": [text], "number": words.numbers, "axis": "01"}
    if value is not None and not holds_numbers(value):
        return options | {"other": words.of_type(value), "sequence": [text]}
    array = on_host(value)  # it has a single number's shape, if the part cannot be computed here
    shape, kind, itself = array.shape, array.dtype.kind, [f"({text})"]
    alike, smaller = words.of_shape(shape), words.stretching_to(shape)
    options |= {"e": itself, "x": alike, "y": alike[:8], "r": smaller, "n": words.numbers}
    options |= {"f": words.helpers, "any": list(words.shapes)[:30]}
    if kind == "b":
        options["mask"] = itself
    elif kind != "i" or shape or isinstance(node, ast.Constant):  # a count is never negative
        options["signed"] = itself
    return options | {"by": [f"{sign} {each}" for each in smaller for sign in "/*"]}


def _filled(templates: str, options: dict[str, Any]) -> Iterator[str]:
    """Each of some templates, with each choice of options for its fields."""
    for template in map(str.strip, templates.split(";")):
        fields = dict.fromkeys(re.findall(r"{(\w+)}", template))
        for choice in itertools.product(*(options.get(field, ()) for field in fields)):
            yield template.format_map(dict(zip(fields, choice, strict=True)))
