"""95% intervals that treat the animal, not the clip, as the unit.

A statistic is a function of the weight given to each animal: it maps weights of shape (draws, animals) to a value for
each draw. Leaving an animal out and drawing animals with replacement are then both just choices of weights.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

Statistic = Callable[[np.ndarray], np.ndarray]

NAN = float("nan")
_DRAWS = 4_000
_NORMAL = 1.959964
# Two animals leave one degree of freedom, and an interval that says nothing.
FEWEST_ANIMALS = 3


class Estimate(NamedTuple):
    """A value and its interval. What cannot be estimated is NaN."""

    value: float
    low: float = NAN
    high: float = NAN


# One recipe's figures, keyed by test and metric.
Estimates = dict[tuple[str, str], Estimate]


def jackknife(statistic: Statistic, units: int) -> tuple[float, float, int]:
    """The value, its leave-one-out variance, and the degrees of freedom. Units with no bearing on it count too."""
    with np.errstate(invalid="ignore", divide="ignore"):
        values = statistic(np.vstack([np.ones(units), 1 - np.eye(units)]))
    if units < FEWEST_ANIMALS or not np.isfinite(values).all():
        return float(values[0]), NAN, 0
    return float(values[0]), float((units - 1) * values[1:].var()), units - 1


def student(statistic: Statistic, units: int, lowest: float = -np.inf) -> Estimate:
    """A jackknife interval with Student's quantile, for a difference or an error."""
    value, variance, freedom = jackknife(statistic, units)
    half = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
    return Estimate(value, float(np.maximum(value - half, lowest)), value + half)


def unseen_share(encounters: int) -> float:
    """How often something may happen that happened in none of so many encounters: Wilson's upper bound."""
    return _NORMAL**2 / (encounters + _NORMAL**2)


def widened(estimate: Estimate, least: float, lowest: float = -1.0, highest: float = 1.0) -> Estimate:
    """An interval that reaches at ``least`` so far either side of the value, within what is possible.

    A difference that is the same for every animal has no variance, and is not thereby known exactly.
    """
    value, low, high = estimate
    low, high = np.clip([np.minimum(low, value - least), np.maximum(high, value + least)], lowest, highest)
    return Estimate(value, float(low), float(high))


def proportion(statistic: Statistic, units: int, encounters: int) -> Estimate:
    """A jackknife interval for an accuracy or an AUC."""
    return wilson(*jackknife(statistic, units), encounters)


def wilson(value: float, variance: float, freedom: int, encounters: int, capped: bool = False) -> Estimate:
    """Wilson's interval at the sample size that would give this variance.

    A perfect score has no variance, and then the size is the number of independent ``encounters``. With ``capped`` it
    is never more than that.
    """
    if not np.isfinite(value + variance) or freedom < 1:
        return Estimate(value)
    value = min(max(value, 0.0), 1.0)
    size = value * (1 - value) / variance if variance > 1e-14 and 0 < value < 1 else encounters
    return _wilson(value, stdtrit(freedom, 0.975) ** 2 / (min(size, encounters) if capped else size))


def over_encounters(values: np.ndarray, encounter: np.ndarray) -> Estimate:
    """The mean of values from 0 to 1, with Wilson's interval as if the clips of an encounter all agreed.

    It needs no estimate of variance, so it serves a group of any size: one animal, or one date. It describes further
    encounters of the same animals.
    """
    sizes = np.unique(encounter, return_counts=True)[1]
    return over_trials(float(values.mean()), sizes.sum() ** 2 / (sizes**2).sum())


def over_trials(share: float, trials: float) -> Estimate:
    """Wilson's interval for a share of independent trials."""
    return _wilson(share, _NORMAL**2 / trials)


def _wilson(value: float, spread: float) -> Estimate:
    """``spread`` is the squared quantile over the sample size."""
    centre = (value + spread / 2) / (1 + spread)
    half = np.sqrt(spread * value * (1 - value) + spread**2 / 4) / (1 + spread)
    return Estimate(value, float(min(value, max(0, centre - half))), float(max(value, min(1, centre + half))))


def paired_bootstrap(first: Statistic, second: Statistic, units: int, seed: int) -> Estimate:
    """``first`` less ``second``, drawing the same animals for both.

    The percentile interval is widened by Student's factor, without which it is too narrow for a few animals.
    """
    weights = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), _DRAWS)
    weights = np.vstack([np.ones(units), weights])
    with np.errstate(invalid="ignore", divide="ignore"):
        differences = first(weights) - second(weights)
    value = float(differences[0])
    if units < FEWEST_ANIMALS:
        return Estimate(value)
    widen = stdtrit(units - 1, 0.975) / _NORMAL * np.sqrt(units / (units - 1))
    low, high = value + widen * (np.nanquantile(differences[1:], [0.025, 0.975]) - value)
    return Estimate(value, float(low), float(high))
