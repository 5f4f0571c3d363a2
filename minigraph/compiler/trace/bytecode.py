"""Read from a function's bytecode which variables and attributes it can use."""

import dis
import functools
from collections.abc import Iterator
from types import CodeType
from typing import Any

from .pure import is_pure_opcode

_VARIABLES = ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_DEREF", "STORE_DEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR")
_KEYWORDS = {"PUSH_EXC_INFO": "try", "IMPORT_NAME": "import", "IS_OP": "is"}
LENGTH = "len()"  # the last step of the path in `len(data)`


@functools.lru_cache(maxsize=1024)
def uses_of(code: CodeType) -> list[tuple[str, Any]]:
    """What some code uses, with the functions that are defined inside it.

    Each use is an opcode's name and what it is applied to. For a variable that is a path:
    `config.rates["w"]` is `["config", "rates", ("w",)]`, and gives no hold on the rest of `config`.
    For an attribute of anything else it is the name. What is not known to be good is "unknown".
    """
    inner = (use for x in code.co_consts if isinstance(x, CodeType) for use in uses_of(x))
    return [*_own_uses(list(dis.get_instructions(code))), *inner]


def _own_uses(instructions: list[dis.Instruction]) -> Iterator[tuple[str, Any]]:
    i = 1  # no code starts or ends with an instruction that matters
    while i < len(instructions) - 1:
        before, one, after = instructions[i - 1 : i + 2]
        i += 1
        if one.opname in _VARIABLES:
            path = [one.argval]
            while "LOAD" in one.opname and (step := _step(before, *instructions[i : i + 2])):
                path.append(step)
                i += 2 if isinstance(step, tuple) else 1
            yield one.opname, path
        elif one.opname in _ATTRIBUTES:
            yield one.opname, one.argval
        elif not is_pure_opcode(before, one, after):
            yield "unknown", _KEYWORDS.get(one.opname, one.opname)


def _step(before: dis.Instruction, one: dis.Instruction, after: Any = None) -> Any:
    """The next step of a path, or None. In `(a if c else b).x`, the jump to `.x` ends b's path."""
    if one.is_jump_target:
        return None
    if one.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and not after.is_jump_target:
        return (one.argval,) if after.opname == "BINARY_SUBSCR" or after.argrepr == "[]" else None
    if one.opname in ("PRECALL", "CALL") and one.arg == 1:
        return LENGTH if (before.opname, before.argval) == ("LOAD_GLOBAL", "len") else None
    return one.argval if one.opname in ("LOAD_ATTR", "LOAD_METHOD") else None
