"""The search for the wrong line, from a failed check to its result."""

import contextlib
import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core import Array
from ..numeric import central, scales
from ..problem import Problem, joined
from .blame import Blame
from .claims import Claim, claims_in, holders, is_multiple
from .instrument import functions_called, instrumented
from .line import Line, line_of
from .matches import Matches
from .recorder import Recorder
from .references import References
from .repair import Repair
from .values import TooLong, Value, ancestors

_NO_SOURCE = "Python has kept no source for this code. In a file or a cell, a line can be named."
_TOO_LONG = "The run is too long to search for the wrong line: try fewer samples or steps."


def find_line(problem: Problem, upstreams: Sequence[Array]) -> Line | None:
    """The line at which a wrong gradient goes wrong, or else those at which it may."""
    arrays = enumerate(problem.point.split(problem.point.x))
    try:
        with contextlib.suppress(Exception):  # the code may raise, or compute out of our sight
            return _search(problem.at(joined([_made_unique(*each) for each in arrays])), upstreams)
    except TooLong:
        return Line(reason=_TOO_LONG)
    return None


def _made_unique(seed: int, array: Array) -> Array:
    """Move the weights until no two are equal. Zeros or ones also make unlike values alike."""
    share = 1e-3 if np.all(array == array.flat[0]) else 1e-11
    return array + share * scales(array) * np.random.default_rng(seed).uniform(-1, 1, array.shape)


def _search(problem: Problem, upstreams: Sequence[Array]) -> Line | None:
    def backward() -> list[Array]:
        return problem.gradients(problem.point.inputs(x), upstreams)

    def forward() -> list[Array]:
        return problem.f(problem.point.inputs(x))

    x, recorder = problem.point.x, Recorder()
    claimed, outputs = backward(), forward()
    with instrumented(functions_called(lambda: (backward(), forward()), problem.files), recorder):
        run = recorder.record(backward)
        values = run if all(holders(run, y) for y in outputs) else recorder.record(forward)
    if len({value.statement for value in run}) < 2:  # a lambda, say, has only one line to blame
        return None if run else Line(reason=_NO_SOURCE)
    seeds = {holders(values, y)[-1]: np.asarray(g) for y, g in zip(outputs, upstreams, strict=True)}
    references = References(seeds, x, 1e-5 if any(map(_is_for_safety, values)) else 1e-8)
    # If the record has the whole forward pass, then its gradient is the measured one.
    way = np.random.default_rng(0).normal(size=x.size) * np.maximum(scales(x), 0.01)
    slopes = (central(lambda t: problem.values(x + t * way), step) for step in (1e-6, 1e-9))
    misses = (joined([*seeds.values()]) @ each - references.gradient @ way for each in slopes)
    if any(abs(miss) <= 1e-4 * np.linalg.norm(references.gradient * way) for miss in misses):
        return _blamed(list(claims_in(run, problem, claimed, references.gradient)), references, run)
    return None


def _is_for_safety(value: Value) -> bool:
    """Whether it adds or clips by a small constant, which keeps right values from being exact."""
    constants = (x.array for x in value.inputs if not x.origin.inputs and x.array.size == 1)
    return value.function is not operator.mul and any(0 < abs(each) <= 1e-4 for each in constants)


def _blamed(claims: list[Claim], references: References, run: list[Value]) -> Line | None:
    """Go back from one wrong claim: one that is off by a factor, or else the shallowest."""
    misses = {claim: claim.miss(claim.gradient(claim.value.data)) for claim in claims}
    wrong = [claim for claim in claims if misses[claim] > references.tolerance]
    right = [c.value for c in claims if c not in wrong and np.abs(c.truth).max() >= c.size]
    if wrong[0].factor != 1 and len(right) < len(wrong) and all(v.array.size == 1 for v in right):
        right = []  # the rate is unknown: some rate fits any single number
    scaled = [each for each in wrong if is_multiple(each.gradient(each.value.data), each.truth)]
    best = (scaled or wrong)[:100]
    first = min(best, key=lambda claim: (claim.truth.size == 1, len(ancestors([claim.value]))))
    is_step, matches = first.factor != 1, Matches(references, first.value, right, bool(scaled))
    if is_step and scaled and matches.is_exact(first.value) > any(map(matches.is_exact, right)):
        # This step follows a true gradient, so if it goes downhill, its rate is the one.
        ratio = np.vdot(first.gradient(first.value.data), first.truth) / np.sum(first.truth**2)
        if ratio > 0:
            return _blamed([replace(c, factor=c.factor * ratio) for c in claims], references, run)
    first.is_free = is_step and not right and not scaled
    blame = Blame(Repair(matches, first), run, [claim.value for claim in wrong])
    found = blame.find()
    # With another rate, other steps would be the right ones, and another line the wrong one.
    rests_on_rate = is_step and bool(scaled or matches.factors)
    is_doubtful = rests_on_rate and not blame.explains_all(found.suspects[0])
    is_doubtful |= first.is_free and found.suspects == [first.value] and len(claims) > 1
    is_slight = misses[first] < 100 * references.tolerance  # a small constant can do that much
    return None if is_doubtful or is_slight else line_of(found, matches, first)
