"""Class-balanced ridge regression, with its penalty and temperature chosen on held-out training calls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aaii.features.spectrogram import unit
from aaii.parallel import each
from aaii.recipes.folds import FOLDS, NEVER
from aaii.recipes.interface import softmax

PENALTY, TEMPERATURE = 1.0, 12.0
_PENALTIES = (0.03, 0.3, PENALTY, 4.0)
_TEMPERATURES = np.geomspace(1, 100, 41)
_FEWEST_HELD_OUT = 30
_BLOCK = 4_096
EXAGGERATION = 3.0


@dataclass(frozen=True)
class Scaler:
    """Standardises each feature, gently where it hardly varies, and then each row's length."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray) -> "Scaler":
        sample = rows[:: len(rows) // 8_000 + 1].astype(np.float32)
        deviation = sample.std(axis=0)
        return cls(sample.mean(axis=0), deviation + 0.2 * deviation.mean() + np.float32(1e-12))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scaled = np.empty(rows.shape, np.float32)
        for start in range(0, len(rows), _BLOCK):
            scaled[start : start + _BLOCK] = unit((rows[start : start + _BLOCK] - self.mean) / self.scale)
        return scaled


@dataclass(frozen=True)
class Linear:
    """Logits are ``rows @ weights + bias``."""

    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.weights + self.bias


def ridge(
    rows: np.ndarray, labels: np.ndarray, classes: int, penalties: Sequence[float], used: np.ndarray
) -> list[Linear]:
    """A fit to the ``used`` rows for each penalty, in the dual where there are fewer rows than features."""
    at = np.flatnonzero(used)
    weight = 1 / np.bincount(labels[at])[labels[at]]
    weight = (weight / weight.mean()).astype(np.float32)
    full = np.zeros(len(rows), np.float32)
    full[at] = weight
    mean, root = full @ rows / len(at), np.sqrt(weight)[:, None]
    targets = ((labels[at, None] == np.arange(classes)) - np.float32(1 / classes)) * root

    def centred(part: slice) -> np.ndarray:
        return (rows[at[part]] - mean) * root[part]

    if dual := len(at) < rows.shape[1]:
        design = centred(slice(None))
        gram, right = design @ design.T, targets
    else:
        gram, right = np.zeros((rows.shape[1],) * 2, np.float32), np.zeros((rows.shape[1], classes), np.float32)
        for start in range(0, len(at), _BLOCK):
            block = centred(slice(start, start + _BLOCK))
            gram += block.T @ block
            right += block.T @ targets[start : start + _BLOCK]
    fits, diagonal = [], gram.diagonal().copy()
    for penalty in penalties:
        np.fill_diagonal(gram, diagonal + penalty * diagonal.sum() / 1024 + 1e-9)
        solved = np.linalg.solve(gram, right)
        weights = design.T @ solved if dual else solved
        fits.append(Linear(weights, -mean @ weights))
    return fits


def can_validate(labels: np.ndarray, fold: np.ndarray, original: np.ndarray) -> bool:
    """Whether enough calls, of at least half the animals, can be held out to choose anything by."""
    held = original & (fold != NEVER)
    return bool(held.sum() >= _FEWEST_HELD_OUT and 2 * len(np.unique(labels[held])) >= len(np.unique(labels)))


def exaggerated(rows: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Rows moved further from the mean of those with the same ``source``.

    A call and its copies differ only in where they seem to be heard. With those differences enlarged, a fit pays more
    for leaning on a place, though every training call was heard in its animal's own.
    """
    spread = np.zeros((source.max() + 1, rows.shape[1]), np.float32)
    np.add.at(spread, source, rows)
    spread *= ((1 / EXAGGERATION - 1) / np.maximum(np.bincount(source), 1))[:, None]
    spread = spread[source]
    spread += rows
    spread *= EXAGGERATION
    return spread


def held_out_logits(
    rows: np.ndarray, fitted: np.ndarray, labels: np.ndarray, fold: np.ndarray, penalties: Sequence[float]
) -> np.ndarray:
    """Each row's logits from a fit to the ``fitted`` rows of the other folds.

    The shape is (penalties, rows, classes), with zeros for a row that is never held out.
    """
    classes = labels.max() + 1
    logits = np.zeros((len(penalties), len(rows), classes), np.float32)
    for number, fits in enumerate(
        each(lambda number: ridge(fitted, labels, classes, penalties, fold != number), range(FOLDS))
    ):
        logits[:, fold == number] = [fit(rows)[fold == number] for fit in fits]
    return logits


def fit_head(
    rows: np.ndarray, labels: np.ndarray, fold: np.ndarray, original: np.ndarray, fitted: np.ndarray
) -> tuple[Linear, float, bool]:
    """The classifier, its penalty, and whether that and the temperature were chosen by validation.

    It is fitted to ``fitted``, which is ``rows`` or their exaggeration.
    """
    penalty, temperature = PENALTY, TEMPERATURE
    if validated := can_validate(labels, fold, original):
        held = original & (fold != NEVER)
        losses = [
            _losses(logits[held], labels[held]) for logits in held_out_logits(rows, fitted, labels, fold, _PENALTIES)
        ]
        lowest = np.array([loss.min() for loss in losses])
        default = _PENALTIES.index(PENALTY)
        best = int(lowest.argmin()) if lowest.min() < 0.9 * lowest[default] else default
        penalty, temperature = _PENALTIES[best], _TEMPERATURES[losses[best].argmin()]
    fit = ridge(fitted, labels, labels.max() + 1, [penalty], np.ones(len(rows), bool))[0]
    return Linear(fit.weights * np.float32(temperature), fit.bias * np.float32(temperature)), penalty, validated


def _losses(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Class-balanced log loss at each temperature. Platt's smoothed targets keep a faultless sample from meaning
    certainty.
    """
    logits, labels = logits[:: len(logits) // 4_000 + 1], labels[:: len(logits) // 4_000 + 1]
    doubt, weight = 1 / (len(labels) + 2), 1 / np.bincount(labels)[labels]
    targets = np.where(labels[:, None] == np.arange(logits.shape[1]), 1 - doubt, doubt / (logits.shape[1] - 1))
    return np.array(
        [
            np.average(-(targets * np.log(softmax(t * logits) + 1e-300)).sum(axis=1), weights=weight)
            for t in _TEMPERATURES
        ]
    )
