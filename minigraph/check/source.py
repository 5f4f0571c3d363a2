"""Compile a changed tree of the user's code, so that the search for a wrong line can read it."""

import ast
from collections.abc import Callable
from types import CodeType
from typing import Any


def compiled(tree: ast.Module, file: str) -> CodeType:
    """Do as `compile(tree, file, "exec")`, and keep the tree among each function's constants."""
    code = compile(tree, file, "exec", dont_inherit=True)
    return with_constants(code, lambda constants: [*constants, tree])


def with_constants(code: CodeType, change: Callable[[list[Any]], list[Any]]) -> CodeType:
    """Change the constants of some code, and those of all the functions that it defines."""
    inner = [with_constants(c, change) if type(c) is CodeType else c for c in code.co_consts]
    return code.replace(co_consts=tuple(change(inner)))
