"""Deciding between a known animal and a stranger, at a stated rate of strangers accepted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from aaii.errors import InputError

FALSE_ACCEPT = 0.1
FEWEST_ANIMALS = 4
_QUANTILES, _DRAWS = 200, 50_000
_IMAGINED = 4
# How many of the strangers' standard deviations residents are taken to score above them, where none could be held out.
_USUAL_GAP = 2
# Below this a detector is sure that there is no call.
_NO_CALL = 0.1


def check_rate(false_accept: float) -> None:
    if not 0 < false_accept < 1:
        raise InputError(f"--false-accept is {false_accept}. Give a share between 0 and 1, such as 0.1.")


def decision_at(p: np.ndarray, false_accept: float) -> np.ndarray:
    """``known`` within the promised rate, ``unsure`` within three times that or where p is not known, else
    ``unknown``.
    """
    return np.where(p <= false_accept, "known", np.where(p > min(3 * false_accept, 0.999), "unknown", "unsure"))


@dataclass(frozen=True)
class Gate:
    """What strangers and residents score, judged by holding out whole animals, or only dates or encounters.

    Each is kept as quantiles, and is empty where the training data could not give it.
    """

    strangers: np.ndarray = field(default_factory=lambda: np.empty(0))
    residents: np.ndarray = field(default_factory=lambda: np.empty(0))
    smoothing: float = 0.0

    @classmethod
    def of(cls, strangers: Sequence[np.ndarray], residents: np.ndarray) -> "Gate":
        """What strangers score, from the scores of each of the few animals that could be held out.

        How one animal's calls vary is well seen, but whether two of so few animals sound alike is luck. So the animals'
        mean scores are drawn towards their median, with half the spread of those below it, and are joined by a few
        imagined animals, each anywhere between a stranger and a resident.
        """
        rng, points = np.random.default_rng(0), (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        means, spread = np.array([own.mean() for own in strangers]), float(np.concatenate(strangers).std())
        middle = np.median(means)
        drawn = rng.normal(middle, np.sqrt(np.mean(np.minimum(means - middle, 0) ** 2) / 2), _DRAWS)
        drawn += rng.choice(np.concatenate([own - own.mean() for own in strangers]), _DRAWS)
        known = rng.choice(residents, _DRAWS) if len(residents) else middle + _USUAL_GAP * spread
        nearness = rng.random(_DRAWS) * (rng.random(_DRAWS) < _IMAGINED / (len(means) + _IMAGINED))
        return cls(
            np.quantile(drawn + nearness * np.maximum(known - drawn, 0), points),
            np.quantile(residents, points) if len(residents) else residents,
            spread / np.sqrt(len(means)) + 1e-6,
        )

    @property
    def usable(self) -> bool:
        return len(self.strangers) > 0

    def stranger_p(self, scores: np.ndarray, detection: np.ndarray | None = None) -> np.ndarray:
        """The share of strangers' clips that score at least as high: 1 where there is no call, NaN if not known."""
        p = self._share_above(self.strangers, scores)
        return p if detection is None else np.where(detection < _NO_CALL, 1.0, p)

    def resident_p(self, scores: np.ndarray) -> np.ndarray:
        """The share of known animals' clips that score at most as high, or NaN if that is not known."""
        return 1 - self._share_above(self.residents, scores)

    def decide(self, scores: np.ndarray, detection: np.ndarray | None, false_accept: float) -> np.ndarray:
        return decision_at(self.stranger_p(scores, detection), false_accept)

    def _share_above(self, reference: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if not len(reference):
            return np.full(len(scores), np.nan)
        blocks = np.array_split(scores, len(scores) // 10_000 + 1)
        return np.concatenate([ndtr((reference - block[:, None]) / self.smoothing).mean(axis=1) for block in blocks])
