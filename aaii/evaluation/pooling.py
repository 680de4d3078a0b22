"""Pooled evidence that a known animal, and not a stranger, made a set of calls.

A stranger who sings often will pass any threshold now and then, and one who resembles a known animal does so every
time. So calls are not counted but averaged, and their errors are taken to be partly shared.
"""

import numpy as np
from scipy.special import ndtr, ndtri

# The share of the variance in a stranger's scores that belongs to the stranger and not to the single call.
SHARED = 0.5
_SUREST = 1e-4


def deviates(p: np.ndarray) -> np.ndarray:
    """Each call's p as a standard normal deviate, capped so that no single call decides for many."""
    return -ndtri(np.clip(p, _SUREST, 1 - _SUREST))


def pooled_p(mean_deviate: np.ndarray, encounters: np.ndarray) -> np.ndarray:
    """The chance of so high a mean over that many encounters of one animal, if each call's p were true."""
    return ndtr(-mean_deviate / np.sqrt(SHARED + (1 - SHARED) / encounters))
