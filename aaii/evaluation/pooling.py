"""Pooled evidence that a known animal, and not a stranger, made a set of calls.

A stranger who sings often will pass any threshold now and then, and one who resembles a known animal does so every
time. So calls are not counted but averaged, and their errors are taken to be partly shared.
"""

import numpy as np
from scipy.special import ndtr, ndtri

# The share of the variance in a stranger's scores that belongs to the stranger and not to the single call.
SHARED = 0.5
_SUREST = 1e-4
# Added to each probability before calls are pooled, so that no one call can rule an animal out.
NEVER_IMPOSSIBLE = 1e-4


def deviates(p: np.ndarray) -> np.ndarray:
    """Each call's p as a standard normal deviate, capped so that no single call decides for many."""
    return -ndtri(np.clip(p, _SUREST, 1 - _SUREST))


def pooled_p(mean_deviate: np.ndarray, encounters: np.ndarray) -> np.ndarray:
    """The chance of so high a mean over that many encounters of one animal, if each call's p were true."""
    return ndtr(-mean_deviate / np.sqrt(SHARED + (1 - SHARED) / encounters))


def strongest_p(each: np.ndarray) -> float:
    """About the chance that one stranger's best few encounters would be as good as the best few of these deviates.

    Strangers who are nearest to an animal would drown its own calls in a plain mean. So the best one, two and so on are
    averaged, less what the best of that many gain by luck (Blom's approximation), and the strongest case counts.
    """
    taken = np.arange(1, len(each) + 1)
    luck = -np.sqrt(1 - SHARED) * ndtri((taken - 0.375) / (len(each) + 0.25))
    return float(pooled_p(np.cumsum(np.sort(each)[::-1] - luck) / taken, taken).min())
