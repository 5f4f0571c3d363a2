"""Read from a function's bytecode which variables and attributes it can use."""

import dis
import functools
from types import CodeType

from .pure import is_pure_opcode

_VARIABLES = ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_DEREF", "STORE_DEREF")
_KEYWORDS = {"PUSH_EXC_INFO": "try", "IMPORT_NAME": "import", "IS_OP": "is"}
_LEN = ("NULL + len", "len + NULL")  # how `dis` shows the global len when it is to be called
_CLASS_NAME = ("type", "__class__", "__name__")
LENGTH = "len()"  # the last step of the path in `len(data)`


@functools.lru_cache(maxsize=1024)
def uses_of(code: CodeType) -> list[tuple[str, list[str]]]:
    """What some code uses, with the functions that are defined inside it.

    Each use is an opcode's name and a path. That of a variable has the attributes that follow at
    once: `config.rates.w` gives no hold on the rest of `config`. That of an attribute of anything
    else is its name. What is not known to be good has the opcode "unknown".
    """
    uses = [use for x in code.co_consts if isinstance(x, CodeType) for use in uses_of(x)]
    listed, path, in_len = list(dis.get_instructions(code)), list[str](), False
    # No code starts or ends with an instruction that matters.
    for before, one, after in zip(listed, listed[1:], listed[2:], strict=False):
        # In `(a if c else b).x`, the jump to `.x` ends b's path.
        current, path = [] if one.is_jump_target else path, []
        if one.opname in _VARIABLES:
            uses.append((one.opname, new := [one.argval]))
            path, in_len = new if "LOAD" in one.opname else [], before.argrepr in _LEN
        elif current and one.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            (path := current).append(one.argval)
        elif current and in_len and one.opname in ("PRECALL", "CALL") and one.arg == 1:
            current.append(LENGTH)
        elif one.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR"):
            # "W{}".format(i) names all that it reads, and "{0.rate}".format(config) does not.
            is_plain = before.opname == "LOAD_CONST" and "." not in str(before.argval)
            if one.argval != "format" or not is_plain or one.is_jump_target:
                uses.append((one.opname, [one.argval]))
        elif not is_pure_opcode(before, one, after):
            uses.append(("unknown", [_KEYWORDS.get(one.opname, one.opname)]))
    # A __repr__ may say what class it is in, as with `type(self).__name__`.
    return [use for use in uses if code.co_name != "__repr__" or use[1][0] not in _CLASS_NAME]
