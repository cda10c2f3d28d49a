"""Rates and means with 95% confidence intervals. Pairs that share a source are not independent, and count as such."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from saga_engine.arrays import Array

UPPER_TAIL = 0.975


@dataclass(frozen=True)
class Estimate:
    """Over `count` values. What is not finite, or cannot be told from so few, is None."""

    value: float | None
    low: float | None
    high: float | None
    count: int
    is_rate: bool = False


def rate(outcomes: Array, groups: Array | None = None) -> Estimate:
    """Wilson's interval, for as many independent trials as would vary like these `groups` do."""
    share, count = float(outcomes.mean()), len(outcomes)
    variance, group_count = _variance_of_mean(outcomes, groups)
    trials = float(group_count)
    if variance > 0 and group_count > 1:
        # Korn and Graubard's allowance for a variance that comes from few groups.
        doubt = (stdtrit(count - 1, UPPER_TAIL) / stdtrit(group_count - 1, UPPER_TAIL)) ** 2
        trials = max(trials, doubt * min(share * (1 - share) / variance, count))
    weight = ndtri(UPPER_TAIL) ** 2 / trials
    centre = (share + weight / 2) / (1 + weight)
    reach = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    low, high = np.clip([centre - reach, centre + reach], [0, share], [share, 1]).tolist()
    return Estimate(share, low, high, count, is_rate=True)


def mean(values: Array, groups: Array | None = None) -> Estimate:
    """Student's interval. One value that is not finite leaves no mean, since leaving it out would flatter."""
    if not np.isfinite(values).all():
        return Estimate(None, None, None, len(values))
    centre = float(values.mean(dtype=np.float64))
    variance, group_count = _variance_of_mean(values, groups)
    if group_count < 2:
        return Estimate(centre, None, None, len(values))
    reach = float(stdtrit(group_count - 1, UPPER_TAIL) * variance**0.5)
    return Estimate(centre, centre - reach, centre + reach, len(values))


def worst_if_lost(values: Array) -> Array:
    """For ranking costs: a value that is not finite comes last."""
    return np.where(np.isfinite(values), values, np.inf)


def _variance_of_mean(values: Array, groups: Array | None) -> tuple[float, int]:
    """The cluster-robust variance, and the number of groups."""
    places = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sums = np.bincount(places, values - values.mean(dtype=np.float64))
    return float(np.square(sums).sum() / len(values) ** 2 * len(sums) / max(len(sums) - 1, 1)), len(sums)


def percent(share: float | None) -> str:
    """To a tenth, but never rounded to all or to none."""
    if share is None:
        return "not finite"
    return f"{min(max(share, 0.001), 0.999) if 1e-9 < share < 1 - 1e-9 else share:.1%}"
