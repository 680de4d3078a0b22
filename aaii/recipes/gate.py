"""Deciding between a known animal and a stranger, at a stated rate of strangers accepted."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from aaii.errors import InputError

FALSE_ACCEPT = 0.1
FEWEST_ANIMALS = 4
_QUANTILES = 200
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
    """The scores that training clips got when their whole animal, or only their date or encounter, was held out.

    Each is kept as quantiles, and is empty where the training data could not give it.
    """

    strangers: np.ndarray = field(default_factory=lambda: np.empty(0))
    residents: np.ndarray = field(default_factory=lambda: np.empty(0))
    smoothing: float = 0.0

    @classmethod
    def of(cls, strangers: np.ndarray, residents: np.ndarray, animals: int) -> "Gate":
        """A few held-out animals show only part of what strangers can score, so their scores are smoothed outwards."""
        points = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        smoothing = float(strangers.std()) / np.sqrt(animals) + 1e-6
        return cls(
            np.quantile(strangers, points), np.quantile(residents, points) if len(residents) else residents, smoothing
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
