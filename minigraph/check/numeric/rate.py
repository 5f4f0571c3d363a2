"""Find the learning rate, where a claim is the step that was taken."""

import numpy as np

from .claimed import WeightedSum
from .differences import Line, measure, scales

MAX_ARRAYS = 10  # that are measured
ENOUGH = 4  # measurements that agree


def rate_of(total: WeightedSum) -> float:
    """The positive ratio of claimed to measured slopes that most of the scaled arrays share."""
    point, random, sizes = total.point, np.random.default_rng(10), scales(total.point.x)
    groups = point.split(np.arange(point.x.size))[-total.problem.scaled :]
    groups = [group.ravel() for group in groups if np.abs(total.gradient[group]).max() > 0]
    value, ratios, errors, votes = total(point.x), [], [], np.zeros(1)
    for group in groups[:: -max(1, len(groups) // MAX_ARRAYS)]:
        entries = group[total.gradient[group] != 0]
        along = total.gradient[entries] / np.abs(total.gradient[entries]).max()
        # Only a right array gives the same ratio in a second direction.
        for weights in (along, along * random.uniform(0.1, 1, along.size))[: entries.size]:
            line = Line(total, point.x, value, entries, weights)
            found = measure(line, line.steps(sizes)[6:], total.last_digit)
            if found.error < 0.01 * abs(found.slope):
                ratios.append(abs(total.gradient[entries] @ weights / found.slope))
                errors.append(found.error / abs(found.slope))
                slack = 1e-4 + np.add.outer(errors, errors)
                votes = (np.abs(np.log(np.divide.outer(ratios, ratios))) < slack).sum(axis=1)
        if votes.max() >= ENOUGH:
            break
    if not ratios:
        return 1.0
    numbers = [array for _, array in total.problem.data if not array.ndim]  # to break a tie
    is_known = [np.isclose(ratio, numbers, 1e-4, 0).any() for ratio in ratios]
    best = np.lexsort((np.array(errors), -votes - 1.5 * np.array(is_known)))[0]
    rounded = float(f"{ratios[best]:.3g}")
    return rounded if abs(rounded / ratios[best] - 1) < 1e-6 + errors[best] else float(ratios[best])
