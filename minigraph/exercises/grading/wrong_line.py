"""Ask `mg.gradcheck` which line of a student's backward pass is the first to go wrong."""

import contextlib
import os
import runpy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import minigraph as mg

from . import feedback
from .answer import Answer, Case, as_numbers, as_several


def first_wrong_line(
    answer: Answer,
    forward: Callable[..., Any],
    case: Case,
    of: Sequence[str],
    checked: Sequence[str],
    upstream: bool,
) -> str:
    """A few lines of feedback, or "" if no line can be named with confidence.

    Of the gradients that the answer returns, which `of` names, only those in `checked` count.
    """

    def gradients(*arguments: Any) -> tuple[Any, ...]:
        parts = dict(zip(of, as_several(answer.function(*arguments), of), strict=True))
        return tuple(parts[name] for name in checked)

    def backward(upstream: Any, *arguments: Any) -> tuple[Any, ...]:
        return gradients(*arguments, upstream if np.ndim(upstream) else float(upstream))

    code = getattr(answer.function, "__code__", None)
    if answer.stub is None or code is None or code.co_name == "<lambda>":
        return ""
    form: dict[str, Any] = {"backward": backward} if upstream else {"grad": gradients}
    argnums = [list(case.arguments).index(name) for name in checked]
    try:
        own = _forward_in(answer.namespace, answer.name, forward, case)
        f = own or _forward_in(runpy.run_path(str(answer.stub)), answer.name, forward, case)
        report = f and mg.gradcheck(f, *case.arguments.values(), argnums=argnums, **form)
    except Exception:  # the answer may fail at the points nearby, and is known to be wrong anyway
        return ""
    if report is None or (line := report.line) is None or line.file != code.co_filename:
        return ""
    is_helper = answer.namespace.get("__file__", line.file) != line.file
    # The checker's reason speaks of the forward pass, which helps only if the student has it.
    reason = dict(report.details).get("Line", "").partition("\n")[2] if own else ""
    where = feedback.at_line(line.number, line.text, os.path.basename(line.file) * is_helper)
    return f"A gradient first goes wrong{where}\n{reason}".strip()


def _forward_in(names: dict[str, Any], answer: str, forward: Callable[..., Any], case: Case) -> Any:
    """A file's own forward pass, if it is right. The checker pairs dz with the z in that."""
    own: Any = names.get(answer.removesuffix("_backward") if "_backward" in answer else "loss")
    with contextlib.suppress(Exception):
        theirs, right = (as_numbers(case.apply(each), "output") for each in (own, forward))
        if np.allclose(theirs, right, rtol=1e-10):
            return own
    return None
