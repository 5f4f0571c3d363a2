"""Hold a claimed gradient against measured slopes, and reach a verdict."""

import copy
import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ...core import Array
from ..problem import Problem
from .claimed import WeightedSum
from .differences import RATIO, UNMEASURED, Estimate, Line, measure, scales
from .noise import hidden_noise, noise_of, with_own_noise

Verdict = Literal["pass", "fail", "inconclusive"]

GROUPS = 8  # of entries, each probed along two directions
ONE_BY_ONE = 256  # if groups leave a doubt, up to this many entries are then probed one by one
PRECISE = 1e-6  # a relative error at which a slope that agrees needs no shorter steps
MAX_PROBES = 160  # of groups, counting the halves of those that left a doubt
RESOLUTION = 1e-3  # a pass needs every entry known to this fraction of the largest
NEGLIGIBLE = 1e-9  # where f is constant it has no scale, and a slope this small counts as zero


class Effort(NamedTuple):
    """How a slope is measured at first. If that leaves a doubt, all the steps are tried."""

    skipped: int  # short steps, which only a kink close by or a wrong claim makes necessary
    negligible: float  # an error below this share of the claim's tolerance needs no more steps


THOROUGH = Effort(skipped=9, negligible=0.01)
QUICK = Effort(skipped=13, negligible=1.0)  # to repeat a probe on a costly function


@dataclass(frozen=True, eq=False)
class Probe:
    """The claimed and the measured slope along one line: a single entry, or a mix of many."""

    line: Line
    claimed: float
    measured: Estimate
    allowance: float
    tolerance: float = 0.0  # the part of the allowance that is no error of measurement or rounding

    @property
    def miss(self) -> float:
        """The distance between the two slopes."""
        return abs(self.claimed - self.measured.slope)

    @property
    def agrees(self) -> bool:
        """Whether errors of measurement and of rounding can explain the miss."""
        return self.miss <= self.allowance

    @property
    def wrong(self) -> bool:
        """Whether the claim is surely wrong."""
        found = self.measured
        if not found.has_one_slope:
            return False  # several kinks can add up to any slope, each by its own convention
        # If f hardly moved, a steep slope over a short stretch could hide in its last digit.
        imprecise = self.line.movement(found.step) < 50 * found.roundoff * found.step
        return self.miss > self.allowance + (1000 * found.roundoff if imprecise else 0)


@dataclass(frozen=True, eq=False)
class Outcome:
    """A verdict, and the probe that shows it best."""

    verdict: Verdict
    probe: Probe | None = None
    reason: str | None = None  # why it is inconclusive, or "zero" for a pass at a flat point


class Comparison:
    """A claimed gradient, held against slopes. `probes` holds all that has been measured.

    With fewer `groups` it is a second opinion: it looks for an error, and pursues no mere doubt.
    """

    def __init__(self, total: WeightedSum, one_by_one: int, groups: int) -> None:
        self.total, self.x, self.gradient = total, total.point.x, total.gradient
        self.sizes = scales(self.x)
        # An inf in x is a mask, with no slope.
        self.entries = np.flatnonzero(np.isfinite(self.x))
        self.groups, self.too_many = groups, self.entries.size > one_by_one
        self.grouped = False  # whether the verdict rests on groups
        self.random = np.random.default_rng(2)
        self.probes: list[Probe] = []
        self.value = self.total(self.x)
        self.noise, self._effort = total.last_digit, THOROUGH
        self.steepness = np.abs(self.gradient)
        self.largest = np.max(self.steepness, where=np.isfinite(self.gradient), initial=0)
        self.outcome = self._decide()

    def probe(self, entries: Array, weights: Array = None) -> Probe:
        """Measure one entry, or several at once with the given or with random weights."""
        if weights is None:
            weights = np.ones(1) if entries.size == 1 else self._random_weights(entries.size)
        line = Line(self.total, self.x, self.value, entries, weights)
        # Under random signs, the entries' rounding errors add in quadrature.
        rounding = float(np.hypot.reduce(self.total.rounding[entries] * weights, initial=0))
        tolerance = float(np.hypot.reduce(self.total.tolerance[entries] * weights, initial=0))
        rounding += tolerance
        claimed = float(self.gradient[entries] @ weights)

        def against(found: Estimate) -> Probe:
            return Probe(line, claimed, found, found.error + rounding, tolerance)

        steps = line.steps(self.sizes)
        # The first probe tries every step. If all is well there, the others can start higher.
        has_failed = any(probe.wrong for probe in self.probes[:64])
        trusted = has_failed or (self.probes and self.probes[0].agrees)
        longer, negligible = steps[self._effort.skipped :], tolerance * self._effort.negligible
        found = measure(line, longer, self.noise, negligible) if trusted else UNMEASURED
        precise = found.trouble == "noise" or found.error < PRECISE * abs(found.slope) + negligible
        if not (precise and (has_failed or against(found).agrees)):
            found = measure(line, steps, self.noise)
        probe = against(found)
        if probe.miss > probe.allowance:
            found = with_own_noise(line, found)
            probe = against(found)
        if probe.wrong and probe.miss < 100 * probe.allowance:
            # Several kinks within the step can look like a smooth function of another slope.
            bend = RATIO * self.total.bend(line, RATIO * found.step)
            probe = against(replace(found, error=found.error + bend))
        self.probes.append(probe)
        return probe

    def holds_for(self, problem: Problem) -> bool:
        """Repeat the decisive probe on the f that ours stands in for, and say if it ends the same.

        The outcome then has that measurement, for the report to show.
        """
        verdict, probe = self.outcome.verdict, self.outcome.probe
        if not probe or verdict == "inconclusive":
            return False
        real = copy.copy(self)
        real.total, real.probes = copy.copy(self.total), self.probes.copy()
        real.total.problem, real._effort = problem, QUICK
        again = real.probe(probe.line.entries, probe.line.weights)
        self.outcome = replace(self.outcome, probe=again)
        if verdict == "fail":
            return again.wrong
        # One entry would not show a kink elsewhere, or a small term that the stand-in lacks.
        whole = real.probe(self.entries)
        is_smooth = abs(whole.measured.gap) <= whole.tolerance  # a ReLU net has many tiny kinks
        return again.agrees and whole.agrees and is_smooth

    def _random_weights(self, count: int) -> Array:
        return self.random.choice([-1, 1], count) * self.random.uniform(0.5, 1, count)

    def _decide(self) -> Outcome:
        if math.isnan(self.value) or not self.entries.size:
            return Outcome("inconclusive", reason="non-finite")
        if not self._repeatable():
            return Outcome("inconclusive", reason="random")
        self.noise = noise_of(self.total, self.x, self.value, self.entries, self.sizes, self.noise)
        outcome = first = self._survey()
        for _ in range(3):
            if outcome.verdict != "fail" or not (probe := outcome.probe):
                break
            if not self._repeatable():  # a small random mask can come out the same many times
                return Outcome("inconclusive", reason="random")
            steps = probe.line.steps(self.sizes)
            if hidden := hidden_noise(probe.line, steps, probe.measured, probe.claimed, self.noise):
                self.noise = hidden  # a part of f is rounded: does the miss outlast that noise?
                outcome = self._survey()
            elif outcome is first or not probe.miss < 10 * probe.allowance:
                return Outcome("fail", self._narrowed(probe))
        return first if outcome is first else Outcome("inconclusive", first.probe, "rounded")

    def _repeatable(self) -> bool:
        """A sum over threads may differ in its last digits. More than that is randomness."""
        changes = (abs(self.total(self.x) - self.value) for _ in range(6))
        return all(change <= 16 * self.total.last_digit for change in changes)

    def _survey(self) -> Outcome:
        """Measure all the entries, and say what that shows."""
        self.probes = []
        finite = np.isfinite(self.gradient[self.entries])
        non_finite = [self.probe(np.array([entry])) for entry in self.entries[~finite][:8]]
        for probe in non_finite:
            steep = math.isinf(probe.claimed) and probe.measured.trouble == "kink"
            if not steep and probe.measured.trouble != "edge":
                return Outcome("fail", probe)
        doubts = non_finite + self._doubts_about(self.entries[finite])
        if wrong := [probe for probe in self.probes if probe.wrong]:
            return Outcome("fail", max(wrong, key=lambda probe: probe.miss))
        if not doubts:
            return Outcome("pass", self._worst_entry())
        if self._is_stationary():
            return Outcome("pass", max(self.probes, key=lambda probe: probe.miss), "zero")
        doubt = max(doubts, key=lambda probe: (-probe.line.entries.size, probe.allowance))
        return Outcome("inconclusive", doubt, self._reason(doubt))

    def _doubts_about(self, entries: Array) -> list[Probe]:
        """Probe some entries in groups if there are many, and one by one if that leaves a doubt."""
        before = list(self.probes)
        self.grouped = entries.size > 2 * self.groups
        if self.grouped:
            doubts = self._in_groups(entries)
            is_serious = self.groups == GROUPS or any(probe.wrong for probe in doubts)
            is_worth_it = is_serious and doubts and not self.too_many
            if not is_worth_it or self._is_stationary():
                return doubts
        self.grouped, self.probes = False, before
        return self._one_by_one(entries)

    def _worst_entry(self) -> Probe:
        """After a pass. One entry says more to a reader than a mix, so measure the steepest."""
        worst = max(self.probes, key=lambda probe: probe.miss)
        if (entries := worst.line.entries).size == 1:
            return worst
        single = self.probe(entries[[np.argmax(self.steepness[entries])]])
        return single if single.agrees else worst

    def _settled(self, probe: Probe) -> Array:
        """For each entry of a probe, whether the probe confirms it finely enough."""
        # The tolerance adds up over a wide group. So what counts is how much of it is used.
        doubt = max(probe.miss, probe.allowance - probe.tolerance)
        fine = doubt <= RESOLUTION * self.largest * np.abs(probe.line.weights)
        return fine & probe.agrees

    def _one_by_one(self, entries: Array) -> list[Probe]:
        """Probe each entry, and return the probes that leave a doubt."""
        probes = [self.probe(np.array([entry])) for entry in entries]
        return [probe for probe in probes if not self._settled(probe).all()]

    def _in_groups(self, entries: Array) -> list[Probe]:
        """Probe entries of like slope together, so that no large one can drown a small one."""
        queue = deque(_split(entries, self.steepness, self.groups))
        budget = MAX_PROBES if self.too_many and self.groups == GROUPS else 0
        doubts, promised = [], 2 * len(queue)
        while queue:
            group = queue.popleft()
            probes = self._both_ways(group)
            if any(probe.wrong for probe in probes):
                return probes
            left = group[~np.any([self._settled(probe) for probe in probes], axis=0)]
            if not left.size:
                continue
            if group.size == 1 or promised >= budget or self._is_stationary():
                doubts.append(probes[0])
                continue
            # One entry on a kink, or of another scale, spoils its whole group: set it apart.
            halves = _split(left, np.abs(self.x), 2)
            # At first go straight down to one entry, so that the report can name it.
            add = queue.extend if doubts else queue.extendleft
            add(halves)
            promised += 4
        return doubts

    def _both_ways(self, group: Array) -> list[Probe]:
        """Move a group's entries by like amounts, and then each by its own size."""
        if group.size == 1:
            return [self.probe(group)]
        sizes = self.sizes[group]
        relative = self._random_weights(group.size) * sizes / sizes.max()
        return [self.probe(group), self.probe(group, relative)]

    def _narrowed(self, probe: Probe) -> Probe:
        """Bisect a wrong group, for as long as one half of it is still surely wrong."""
        while (count := probe.line.entries.size) > 1:
            entries, weights = probe.line.entries, probe.line.weights
            halves = np.array_split(np.arange(count), 2)
            tried = (self.probe(entries[h], weights[h] if h.size > 1 else None) for h in halves)
            if (narrower := next((half for half in tried if half.wrong), None)) is None:
                break
            probe = narrower
        return probe

    def _is_stationary(self) -> bool:
        """Whether claim and measurement are both zero, compared with f's slopes close by."""
        probes = self.probes
        if not all(p.agrees and p.allowance < math.inf for p in probes):
            return False
        worst = max(probe.allowance for probe in probes)
        nearby = max(p.line.movement(p.measured.step) / p.measured.step for p in probes)
        rounding = max(
            np.max((self.total.rounding + self.total.tolerance)[self.entries]),
            8 * self.total.last_digit,
        )
        if self.largest <= rounding or not self.total.last_digit:
            constant = max(probe.measured.error for probe in probes) <= NEGLIGIBLE
            return self.largest <= worst and (constant or worst <= RESOLUTION * nearby)
        # The claim may be small, yet not zero: only a far finer measurement settles that.
        return self.largest <= worst <= RESOLUTION**2 * nearby

    def _reason(self, probe: Probe) -> str:
        found = probe.measured
        if not found.gap and 2 * found.error < probe.allowance < math.inf:
            return "unsteady"  # the claim's own rounding is the larger part
        if found.trouble == "noise" and math.isnan(probe.line.movement(64 * found.step)):
            return "edge"
        return found.trouble


def _split(entries: Array, sizes: Array, count: int) -> list[Array]:
    """Some entries as a few groups, in each of which the sizes are alike."""
    ordered = entries[np.argsort(sizes[entries], kind="stable")]
    return [group for group in np.array_split(ordered, count) if group.size]
