"""Choose the loss of a pass, by how the step follows each number that it might be.

1. A number that the script computes, if the step descends it.
2. A number that is surely meant as the loss. The check will then fail.
3. A usual loss, if the step descends it.
4. The best of the rest, as a guess. It takes a mended line to show that the guess was right.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ....core import Array
from ...problem import is_multiple, joined
from ..model.nearby import EXACT, POINTS, Fit, Nearby
from ..model.rates import written_rates
from ..model.step import is_same
from ..model.variables import Variable
from .losses import Loss, has_logarithm, run_once, values_of

PARALLEL = 1e-6  # so fine that a loss is not parallel to itself plus a small penalty


@dataclass(eq=False)
class Candidate:
    """A loss, with its values and its slopes at a few points, and the step's fit to those.

    A number that training is to raise, such as a likelihood, has the sign -1. With `stop`, a pass
    can end as soon as the loss is computed.
    """

    loss: Loss
    sign: int
    values: Array
    slopes: Array
    fit: Fit
    cosine: float
    stop: bool
    noise: float  # the rounding of its slopes, relative to the largest
    is_sure: bool = True

    @property
    def evidence(self) -> int:
        """How many families of weights follow it exactly, be it uphill or downhill."""
        return int(self.fit.is_evidence.sum())

    @property
    def is_followed(self) -> bool:
        """Whether all of them do."""
        return bool(self.fit.is_exact.all())

    def is_parallel_to(self, other: "Candidate") -> bool:
        """Whether the two have parallel gradients at each point, as a number and its root do."""
        ours, theirs = np.hsplit(self.slopes, POINTS), np.hsplit(other.slopes, POINTS)
        tolerance = min(PARALLEL + self.noise + other.noise, EXACT)
        return all(map(partial(is_multiple, tolerance=tolerance), ours, theirs))

    def is_rounded(self, other: "Candidate") -> bool:
        """Whether it is the other one with fewer decimals, as it is often printed."""
        shorter = (other.values.round(decimals) for decimals in range(12))
        is_short = any(is_same(self.values, each) for each in shorter)
        return is_short and not is_same(self.values, other.values)


class Choice:
    """The experiments on the losses of one pass."""

    def __init__(self, nearby: Nearby, is_of_other_samples: Callable[[Loss], bool]) -> None:
        self.nearby, self.is_of_other_samples = nearby, is_of_other_samples
        self.steps = nearby.along(nearby.steps)

    def best(self, shown: dict[Loss, set[Loss]], usual: Sequence[Loss]) -> Candidate | None:
        """The loss, if there is any. Each of `shown` comes with the others that it goes into."""
        self.ranked = self._ranked(shown)
        own = next(filter(self._is_of_this_step, self.ranked), None)
        if own and own.is_followed:
            return own
        others = self._measured(usual)
        descended = next((each for each in others if each.is_followed and each.cosine > 0), None)
        if own and self._is_meant(own, shown, others, descended):
            return own
        if descended:
            return descended
        guess = max([own, *others] if own else others, key=_closeness, default=None)
        if guess:
            guess.is_sure = False
        return guess

    def opponents(self, chosen: Candidate) -> list[Variable]:
        """The weights that raise this loss to lower another one, as a GAN's generator does."""
        rises = np.vecdot(self.steps, chosen.slopes) < 0
        for other in self.ranked:
            is_theirs = rises & (np.vecdot(self.steps, other.slopes) > 0)
            # The p in `loss = -np.log(p)` is no other loss. To lower it is a wrong sign.
            is_another = other.loss.is_named and chosen.loss.site.node not in other.loss.site.path
            if is_another and chosen.evidence and 0 < is_theirs.mean() < 1:
                return list(itertools.chain(*itertools.compress(self.nearby.families, is_theirs)))
        return []

    def _is_of_this_step(self, candidate: Candidate) -> bool:
        if candidate.is_followed or not self.steps.any():
            return True
        return not self.is_of_other_samples(candidate.loss)

    def _is_meant(
        self,
        own: Candidate,
        shown: dict[Loss, set[Loss]],
        usual: list[Candidate],
        descended: Candidate | None,
    ) -> bool:
        """Whether a number that the step does not descend is the loss all the same."""
        if any(is_multiple(own.slopes, each.slopes, EXACT) for each in usual):
            return True
        if descended and own.is_parallel_to(descended):
            return False  # it is the root of the squared error, say
        parts = [own.loss, *(each for each in shown if own.loss in shown[each])]
        is_likelihood = any(has_logarithm(each.site) for each in parts)  # an accuracy has none
        return own.loss.is_named or is_likelihood or own.evidence > 0 or self.nearby.has_penalty

    def _ranked(self, shown: dict[Loss, set[Loss]]) -> list[Candidate]:
        """The script's own numbers, the likeliest first. A term of a larger loss is left out."""
        measured = self._measured(list(shown))
        found = [each for each in measured if not any(map(each.is_rounded, measured))]
        terms, derived = _terms_and_derived(found, shown)
        # Of a sum and its mean, the one whose gradient the rate is for makes the better loss.
        all_values = partial(values_of, self.nearby.step, list(shown))
        rates = written_rates(self.nearby, all_values) if len(found) > 1 else 0

        def rank(x: Candidate) -> tuple[object, ...]:
            is_unscaled = np.isclose(x.fit.factors, rates, EXACT, 0).any()
            return (
                x.loss.is_named,
                x.is_followed,
                x.evidence,
                x not in derived,
                is_unscaled,
                _closeness(x),
            )

        return sorted(
            (each for each in reversed(found) if each not in terms), key=rank, reverse=True
        )

    def _measured(self, losses: Sequence[Loss]) -> list[Candidate]:
        """A candidate for each of the losses that has a slope."""
        if not losses:
            return []
        step, points = self.nearby.step, self.nearby.points
        once = run_once(step, losses, points)
        observe = partial(values_of, step, losses, stop=once.issuperset(losses))
        first, second, *_ = points
        middle = {each: (first[each] + second[each]) / 2 for each in first}
        all_values = np.transpose([joined(observe(point)) for point in [*points, middle]])
        all_slopes, found = np.moveaxis(self.nearby.slopes(observe), 2, 0), []
        for loss, values, slopes in zip(losses, all_values, all_slopes, strict=True):
            if 0 < np.abs(slopes).sum() < np.inf:
                sign = -1 if _is_gain(loss, values) else 1
                slopes = sign * slopes
                lengths = np.linalg.norm(self.steps) * np.linalg.norm(slopes)
                cosine = np.vdot(self.steps, slopes) / lengths
                fit = self.nearby.fit_with_decay(self.steps, slopes)
                noise = self.nearby.rounding * np.abs(values).max() / np.abs(slopes).max()
                stop = loss in once
                found.append(Candidate(loss, sign, values, slopes, fit, cosine, stop, noise))
        return found


def _terms_and_derived(
    found: list[Candidate], shown: dict[Loss, set[Loss]]
) -> tuple[set[Candidate], set[Candidate]]:
    """Those that are only a step towards a loss, and those that are computed from one."""
    terms, derived = set(), set()
    for first, later in itertools.permutations(found, 2):
        if later.loss not in shown[first.loss]:
            continue
        if not first.is_parallel_to(later):
            terms.add(first)
        elif not is_multiple(first.values, later.values, 1e-9):
            derived.add(later)  # such as a smoothed loss
        elif first.values @ later.values < 0:
            # Mostly it has yet to get its minus. But in `np.exp(-loss)` it is the loss itself.
            is_loss = first.loss.is_named and first.values.min() > 0
            terms.add(later if is_loss and not later.loss.site.is_assigned else first)
    return terms, derived


def _closeness(candidate: Candidate) -> tuple[int, float]:
    return candidate.evidence, np.nan_to_num(abs(candidate.cosine)).round(3)


def _is_gain(loss: Loss, values: Array) -> bool:
    """Whether training is to raise a number. A log-likelihood is negative, and concave."""
    if loss.formula or loss.is_named:
        return loss.is_called_gain
    first, second, *_, middle = values
    return bool(values.max() < 0 and 2 * middle > first + second)
