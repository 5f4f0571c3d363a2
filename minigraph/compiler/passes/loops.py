"""The passes for loops. A loop is a "scan" step, which holds its body as a program of its own.

Its inputs are the first carries, the sequences and the invariants, and the body has an argument
for each. The body gives the new carries and then the ys. A "result" step picks a last carry or a
stack of ys, by its number among those.
"""

from collections.abc import Callable

from ...core import Node
from ...transforms import Body
from .program import Builder, Program, Step, rewritten, table
from .simplify import SIMPLIFY
from .tuning import tuned

Lowering = Callable[[Node, tuple[Step, ...]], list[Step]]
"""From a node and the steps of its inputs, the steps that compute it. The last has its value."""


def loop_steps(body: Body, inputs: tuple[Step, ...], lowered: Lowering) -> list[Step]:
    """A loop, its results, and the flat array that holds those in the graph."""
    hints = ["carry"] * body.carries + ["x"] * body.sequences + ["fixed"] * len(inputs)
    step_of, given = {}, {}
    for x, source, hint in zip(body.arguments, inputs, hints, strict=False):
        step_of[x] = source  # a constant is written into the body
        if hint != "fixed" or source.op != "constant":
            step_of[x] = Step("input", (), {}, x.shape, x.dtype, hint=source.hint or hint)
            given[step_of[x]] = source
    steps = list(step_of.values())
    for node in body.steps:
        steps += lowered(node, tuple(step_of[x] for x in node.inputs))
        step_of[node] = steps[-1]
    program = rewritten(Program([*given], steps, [step_of[y] for y in body.outputs]), SIMPLIFY)
    params = {key: getattr(body, key) for key in ("carries", "sequences", "length", "reverse")}
    loop = Step("scan", tuple(given.values()), params | {"body": program}, (), body.dtype)
    results = [Step("result", (loop,), {"index": k}, s, body.dtype) for k, s in body.shapes.items()]
    flat = [Step("reshape", (x,), {"shape": (x.size,)}, (x.size,), x.dtype) for x in results]
    params, size = {"axis": 0, "spans": [*body.spans.values()]}, sum(x.size for x in flat)
    return [loop, *results, *flat, Step("concatenate", tuple(flat), params, (size,), body.dtype)]


def tuned_for_python(body: Program, on_floats: bool) -> Program:
    """A body that Python runs many times, on its own floats or with many small calls of NumPy."""
    if on_floats:
        return rewritten(body, table((_as_pow, ["power"])))
    return rewritten(tuned(body, assume_finite=False), table((_as_dot, ["matmul"])))


def _as_pow(build: Builder, step: Step) -> Step:
    """Python's `**` would make the root of a negative number complex."""
    return build.make("pow", *step.inputs, like=step)


def _as_dot(build: Builder, step: Step) -> Step | None:
    is_plain = all(len(x.shape) <= 2 for x in step.inputs)
    return build.make("dot", *step.inputs, like=step, **step.params) if is_plain else None
