"""What a piece of code reads: `config.rates["w"]` is the variable `config`, and a path from it.

Each instruction becomes one letter, so that the patterns are regular expressions. An instruction
that has no letter ends a path, and whatever the path has reached then counts as read whole.
"""

import dis
import functools
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

Path: TypeAlias = tuple[str | tuple[Any], ...]
"""An attribute is its name, and a subscript is a tuple that holds the key."""

LENGTH = "__len__"  # len(x) is the path to this attribute


class Read(NamedTuple):
    """A path from a "global", a "cell" or a "module"; from "" if only running would tell.

    One that is "assigned" is an attribute that is set on some object, which may lack it so far.
    """

    scope: str
    name: str
    path: Path


_LETTERS = {
    name: letter
    for letter, names in {
        "G": "LOAD_GLOBAL LOAD_NAME LOAD_FROM_DICT_OR_GLOBALS",
        "D": "LOAD_DEREF LOAD_CLASSDEREF LOAD_FROM_DICT_OR_DEREF",
        "M": "IMPORT_NAME",
        "A": "LOAD_ATTR LOAD_METHOD",
        "a": "IMPORT_FROM LOAD_SUPER_ATTR",  # an attribute of something further down the stack
        "K": "LOAD_CONST LOAD_SMALL_INT",
        "[": "BINARY_SUBSCR",
        "+": "BINARY_OP",
        "=": "STORE_GLOBAL STORE_DEREF",
        ":": "STORE_ATTR STORE_SUBSCR",
        "c": "COPY",
        "s": "SWAP",
        "(": "CALL",
        ";": "POP_TOP",
        "m": "MATCH_CLASS",
        "": "EXTENDED_ARG PRECALL PUSH_NULL NOP",
    }.items()
    for name in names.split()
}
_SCOPES = {"G": "global", "D": "cell", "M": "module", ":": "assigned"}
_PATH = r"(?:A|K\[)*"
_ACCESS = re.compile(
    # Counting the calls is not reading: n += 1, x.n += 1, x[0] += 1, next(counter).
    r"(?P<counted>[GD]K\+=)"
    rf"|[GD]?{_PATH}(?:cAK\+s:|Kcc\[K\+ss:)|N[GD]{_PATH}\(;"
    # An assignment counts as a read, so that a node left there is noticed.
    rf"|(?P<assigned>[GD]{_PATH}K?:|[=:])"
    rf"|(?P<len>L)?(?P<read>[GDMAa]{_PATH})(?(len)\()|(?P<match>m)"
)


@functools.lru_cache(maxsize=1024)
def reads_of(code: CodeType) -> frozenset[Read]:
    """All that some code reads, the functions defined inside it included."""
    inner = (reads_of(x) for x in code.co_consts if isinstance(x, CodeType))
    return frozenset(_own_reads(code)).union(*inner)


def _own_reads(code: CodeType) -> Iterator[Read]:
    spelled = list(_spelled(code))
    for match in _ACCESS.finditer("".join(letter for letter, _ in spelled)):
        if match["match"]:  # a class pattern reads attributes as getattr does
            yield Read("global", "getattr", ())
        elif match["counted"]:
            (letter, name), *_, (_, stored) = spelled[slice(*match.span())]
            if name != stored:
                yield Read(_SCOPES[letter], name, ())
        elif group := next(filter(match.group, ("read", "assigned")), None):
            parts = spelled[slice(*match.span(group))]
            steps = [(letter, x) for letter, x in parts if letter in "AaK" or (letter == ":" and x)]
            path = [(x,) if letter == "K" else x for letter, x in steps]
            letter, name = parts[0]
            if letter == "=":
                letter = "D" if name in code.co_freevars + code.co_cellvars else "G"
            yield Read(_SCOPES.get(letter, ""), name, (*path, *[LENGTH] * bool(match["len"])))


def _spelled(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Each instruction's letter, and its name or constant."""
    for instruction in dis.get_instructions(code):
        letter, value = _LETTERS.get(instruction.opname, " "), instruction.argval
        if instruction.is_jump_target:  # in (a if c else b).x, the x is not only b's
            yield " ", None
        if letter == "+" and instruction.argrepr == "[]":
            letter = "["
        elif letter == "G" and value in ("len", "next"):
            letter = value[0].upper()
        if letter:
            yield letter, value
