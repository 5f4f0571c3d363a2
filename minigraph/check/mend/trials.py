"""Try the edits of a statement on its own line, where it runs. That spares many runs."""

import ast
import contextlib
import itertools
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...core.containers import leaves
from ..record import Call, Site
from ..record.truths import Truths, sketch
from ..values import holds_numbers, on_host
from .edits import edits_of
from .judge import Judge
from .statements import Scope, Statement, value_of
from .suspects import WRONG, Suspect, grade_of, scope_of
from .words import Words
from .writing import Writer

WRITTEN = 4  # the size of an edit that writes a statement anew
LONG = 3000  # an array with two axes of this length would fill the memory


class _Stop(BaseException):
    """Ends a run, once the statement has been seen."""


def candidates(judge: Judge, truths: Truths | None, suspect: Suspect, size: int) -> dict[str, int]:
    """The edits of one size that run, each with its grade. The truest and closest come first."""
    statement = suspect.statement
    prints: dict[str, tuple[Any, ...]] = {}
    grades: dict[str, int] = {}

    def try_all(scope: Scope) -> None:
        words = Words(statement, scope, judge.program.names)
        is_large = max(itertools.chain([0], *words.shapes.values())) > LONG
        if not prints:
            texts = _texts(truths, statement, words, size)
            prints.update(dict.fromkeys([statement.text, *sorted(texts, key=_length)], ()))
        for text in list(prints):
            try:
                if is_large:
                    _refuse_outer_product(text, scope)
                results = statement.results(text, scope)
                prints[text] += _fingerprint(results[0])
                grades[text] = max(grades.get(text, WRONG), grade_of(truths, results)[0])
            except Exception:
                del prints[text]

    # In a loop, the mistake may happen one iteration before the first value that looks wrong: that
    # earlier value may equal another correct array. So small edits start one iteration earlier.
    first = suspect.turn if size == WRITTEN else max(suspect.turn - 1, 0)
    _at_turns(judge, statement.site, [first, first + 1], try_all)
    length = _length(statement.text)
    texts = sorted(_distinct(prints), key=lambda x: (-grades[x], abs(_length(x) - length)))
    return {text: grades[text] for text in texts if text != statement.text}


def _texts(truths: Truths | None, statement: Statement, words: Words, size: int) -> list[str]:
    """The edits of one size. The largest write a true gradient from the record."""
    if not (size == WRITTEN and truths):
        return edits_of(statement, words, size)
    formulas = Writer(truths, words, True).formulas() + Writer(truths, words, False).formulas()
    return [words.with_numpy(statement.before + each + statement.after) for each in formulas]


def _distinct(prints: dict[str, tuple[Any, ...]]) -> Iterable[str]:
    """The first of all the texts that compute the same values."""
    distinct: dict[Any, str] = {}
    for text, values in prints.items():
        # A copy, or a statement of another kind, differs in more than its value.
        kind = re.findall(r"[-+*/]=|copy|\.at\(", text)
        distinct.setdefault((values or text, *kind), text)
    return distinct.values()


def _at_turns(judge: Judge, site: Site, turns: list[int], act: Callable[[Scope], None]) -> None:
    """Run the backward pass, and act just before a statement has one of some turns."""
    counter = itertools.count()

    def visit(site: Site, call: Call, compute: Callable[[], Any]) -> Any:
        turn = next(counter)
        if turn in turns:
            act(scope_of(site))
        if turn == turns[-1]:
            raise _Stop
        return compute()

    with judge.program.watching([site], visit), contextlib.suppress(_Stop):
        judge.claim()


def _length(text: str) -> int:
    return len(re.sub("[() ]", "", text))


def _fingerprint(result: Any) -> tuple[Any, ...]:
    """The shape and a few sums of each array in a result."""
    arrays = map(on_host, filter(holds_numbers, leaves(result)))
    return tuple((array.shape, f"{sketch(array)[0]:.11g}") for array in arrays)


def _refuse_outer_product(text: str, scope: Scope) -> None:
    """Raise if a text would pair each sample of a large batch with each other one."""
    for node in reversed(list(ast.walk(ast.parse(text)))):  # the inner parts first
        match node:
            case ast.BinOp(a, op, b):
                is_product = isinstance(op, ast.MatMult)
            case ast.Call(args=[a, b]) | ast.Call(ast.Attribute(a), [b]):
                is_product = bool(re.search(r"(dot|matmul|mm|outer)$", ast.unparse(node.func)))
            case _:
                continue
        left, right = _long_axis(a, scope), _long_axis(b, scope)
        # A product sums over the last axis on its left. Broadcasting lines the last axes up.
        is_safe = left == 1 and "outer" not in text if is_product else left == right
        if left and right and not is_safe:
            raise MemoryError


def _long_axis(node: Any, scope: Scope) -> int:
    """Counted from the end, and from 1. It is 0 if there is none."""
    value = value_of(node, scope)
    shape = np.shape(value) if holds_numbers(value) else ()
    return next((axis for axis, length in enumerate(reversed(shape), 1) if length > LONG), 0)
