"""Take the true gradient of a costly function from its recorded graph.

A check needs hundreds of values of f. But one sweep over the graph gives the whole gradient, and a
few finite differences confirm that. The claim can then be held against f's tangent plane.
"""

import contextlib
import math

import numpy as np

from ..core import Array, Sweep
from .numeric import reaches, slope_along
from .problem import Problem, joined
from .record.loss import Record, record_of

COSTLY = 200_000  # entries that one run reads and computes
PER_NODE = 100  # a node costs as much as this many entries, however small it is
GROUPS = 8  # more arrays than this share their directions
SHORTER = 120  # the usual step is divided by this, so that it crosses few of a ReLU net's kinks
TRIES = 3  # a step may still cross a kink, so one direction that agrees is enough
CONFIRMED = 3e-4  # the share by which a measured slope may be off


def is_costly(record: Record) -> bool:
    """Whether hundreds of runs would keep the user waiting."""
    return sum(node.size + PER_NODE for node in record.loss.history()) > COSTLY


def recorded_gradient(start: Array, at_start: Record, problem: Problem) -> Array | None:
    """The gradient of f at a problem's point. There is none unless measurements confirm it."""
    x, groups = problem.point.x, problem.point.owners % GROUPS
    record = at_start if np.array_equal(x, start) else record_of(problem, x)
    if not record:
        return None
    with contextlib.suppress(Exception):  # the point is at the edge of f's domain
        loss, weights, sizes = record.loss, record.weights, reaches(x)
        found = Sweep(loss.history(), weights).run({loss: np.ones_like(loss.raw)})
        gradient = joined([found.get(each, 0 * each.raw) for each in weights])
        if all(_is_confirmed(problem, gradient, sizes * (groups == k)) for k in np.unique(groups)):
            return gradient
    return None


def _is_confirmed(problem: Problem, gradient: Array, sizes: Array) -> bool:
    """Whether f has the gradient's slope in a random direction, with entries of about `sizes`."""
    step = problem.eps ** (1 / 3) / SHORTER
    for direction in np.random.default_rng(11).normal(size=(TRIES, sizes.size)) * sizes:
        (slope,) = slope_along(problem.values, problem.point.x, direction, step)
        if math.isclose(slope, gradient @ direction, rel_tol=CONFIRMED):
            return True
    return False
