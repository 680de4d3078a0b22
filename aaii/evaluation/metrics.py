"""Closed-set metrics.

Conventions: a tie in an AUC counts a half. Macro AUC is the mean one-against-rest AUC of the animals that have test
clips; pooled AUC ranks every clip's score for its own animal against all its scores for others. A metric that is
undefined, such as an AUC with one animal, is NaN and never zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aaii.evaluation.intervals import (
    NAN,
    Estimate,
    Statistic,
    jackknife,
    over_encounters,
    proportion,
    student,
    unseen_share,
    widened,
    wilson,
)

_PERMUTATIONS = 2_000


def placements(scores: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """How many of ``reference`` each score exceeds, ties counting a half."""
    ordered = np.sort(reference)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / 2


def pair_counts(
    high: np.ndarray, high_unit: np.ndarray, low: np.ndarray, low_unit: np.ndarray, units: int
) -> np.ndarray:
    """Entry (a, b) counts the pairs in which a ``high`` score of unit a exceeds a ``low`` score of unit b."""
    order = np.argsort(high)
    owners = np.zeros((len(high) + 1, units))
    owners[np.arange(len(high)), high_unit[order]] = 1
    above = owners[::-1].cumsum(axis=0)[::-1]
    counts = np.zeros((len(high) + 1) * units)
    for side in ("left", "right"):
        counts += np.bincount(np.searchsorted(high[order], low, side) * units + low_unit, minlength=len(counts)) / 2
    return above.T @ counts.reshape(-1, units)


def two_sample_auc(
    high: np.ndarray, high_unit: np.ndarray, low: np.ndarray, low_unit: np.ndarray, units: int
) -> Statistic:
    """The chance that a ``high`` score exceeds a ``low`` one, as a function of the units' weights."""
    wins = pair_counts(high, high_unit, low, low_unit, units)
    sizes = np.bincount(high_unit, minlength=units), np.bincount(low_unit, minlength=units)
    return lambda weights: ((weights @ wins) * weights).sum(axis=1) / (weights @ sizes[0]) / (weights @ sizes[1])


def mean_by(values: np.ndarray, unit: np.ndarray, units: int, balanced: bool) -> Statistic:
    """The mean of a value for each clip, giving equal weight to clips or, if ``balanced``, to units."""
    totals, sizes = np.bincount(unit, values, units), np.bincount(unit, minlength=units).astype(float)
    if balanced:
        totals, sizes = totals / np.maximum(sizes, 1), (sizes > 0).astype(float)
    return lambda weights: weights @ totals / (weights @ sizes)


@dataclass(frozen=True)
class Answers:
    """Probabilities (clips, known animals), each clip's true column, and a number for its encounter."""

    probabilities: np.ndarray
    truth: np.ndarray
    encounter: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Answers":
        return Answers(self.probabilities[which], self.truth[which], self.encounter[which])

    @cached_property
    def present(self) -> np.ndarray:
        """The columns of the animals that have clips. These are the units of every statistic."""
        return np.unique(self.truth)

    @cached_property
    def unit(self) -> np.ndarray:
        return np.searchsorted(self.present, self.truth)

    @cached_property
    def correct(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1) == self.truth

    @cached_property
    def encounters(self) -> int:
        return len(np.unique(self.encounter))

    @property
    def chance(self) -> float:
        """The balanced accuracy of guessing."""
        return 1 / self.probabilities.shape[1]

    @property
    def unseen_share(self) -> float:
        """The least uncertainty that so many encounters leave in a difference of shares."""
        return unseen_share(self.encounters)

    @cached_property
    def _wins(self) -> np.ndarray:
        """Entry (a, b): the clips of b that a clip of a outscores for a, on average."""
        rows = []
        for column in self.present:
            scores, own = self.probabilities[:, column], self.truth == column
            rows.append(np.bincount(self.unit, 1 - placements(scores, scores[own]) / own.sum()))
        return np.array(rows)

    def _aucs(self, weights: np.ndarray) -> np.ndarray:
        others = 1 - np.eye(len(self.present))
        return weights @ (self._wins * others).T / (weights @ (np.bincount(self.unit) * others).T)

    def statistic(self, metric: str) -> Statistic:
        """``auc``, ``auc_pooled``, ``accuracy`` or ``balanced_accuracy``, as a function of the animals' weights."""
        units = len(self.present)
        if metric == "auc":
            return lambda weights: (
                np.where(weights > 0, self._aucs(weights) * weights, 0).sum(axis=1) / weights.sum(axis=1)
            )
        if metric == "auc_pooled":
            own = np.arange(self.probabilities.shape[1]) == self.truth[:, None]
            others = np.repeat(self.unit, own.shape[1] - 1)
            return two_sample_auc(self.probabilities[own], self.unit, self.probabilities[~own], others, units)
        return self.mean(self.correct, balanced=metric == "balanced_accuracy")

    def mean(self, values: np.ndarray, balanced: bool = True) -> Statistic:
        return mean_by(values, self.unit, len(self.present), balanced)

    def estimate(self, metric: str) -> Estimate:
        if metric.startswith("auc"):
            auc = proportion(self.statistic(metric), len(self.present), self.encounters)
            return widened(auc, self.unseen_share / 2, lowest=0)  # a call that gives no clue scores a half
        return self.share(self.correct, balanced=metric == "balanced_accuracy")

    def share(self, happened: np.ndarray, balanced: bool = True) -> Estimate:
        """How often something happened to a clip."""
        spread = jackknife(self.mean(happened, balanced), len(self.present))
        return wilson(*spread, self.encounters, capped=True)

    def rmse(self, other: np.ndarray) -> Estimate:
        """The root mean square change from ``other`` probabilities for the same clips (the paper's section 2.5)."""
        squares = self.mean(((self.probabilities - other) ** 2).mean(axis=1), balanced=False)
        return student(lambda weights: np.sqrt(squares(weights)), len(self.present), lowest=0)

    def change(self, differences: np.ndarray) -> Estimate:
        """The mean over animals of a difference between two shares, given for each clip."""
        return widened(student(self.mean(differences), len(self.present)), self.unseen_share)

    def by_animal(self) -> dict[int, dict[str, Estimate]]:
        """Each animal's AUC and accuracy, with intervals over its own encounters."""
        found = {}
        for column in self.present:
            own, auc = self.truth == column, Estimate(NAN)
            if not own.all():
                mine, theirs = self.probabilities[own, column], self.probabilities[~own, column]
                auc = over_encounters(placements(mine, theirs) / len(theirs), self.encounter[own])
            found[int(column)] = {"auc": auc, "accuracy": over_encounters(self.correct[own], self.encounter[own])}
        return found

    def permutation_p(self, seed: int) -> float:
        """How often giving the animals one another's names, each with all its clips, scores as high a mean rank."""
        sizes = np.bincount(self.unit)
        ranks = np.array([np.bincount(self.unit, placements(s, s)) / sizes for s in self.probabilities.T[self.present]])
        columns = np.arange(len(sizes))
        shuffles = np.random.default_rng(seed).permuted(np.tile(columns, (_PERMUTATIONS, 1)), axis=1)
        return float((1 + (ranks[shuffles, columns].sum(axis=1) >= ranks.trace() - 1e-9).sum()) / (1 + _PERMUTATIONS))
