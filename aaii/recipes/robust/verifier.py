"""Is this call as like one of the animal's as its own calls are? The score that tells a stranger.

A classifier only says which known animal is nearest. Here a call is compared with the animal's training calls, after
damping the directions in which one animal's calls vary. Both sides are then discounted by their likeness to a cohort
of made-up strangers, since a call that resembles everybody is weak evidence of anybody.
"""

from dataclasses import dataclass

import numpy as np

from aaii.features.spectrogram import unit
from aaii.parallel import stack
from aaii.recipes.folds import FOLDS, animal_folds
from aaii.recipes.gate import FEWEST_ANIMALS, Gate

_DIMENSIONS, _NUISANCES = 320, 30
_ANIMAL_FOLDS = 12
_MOST_HELD_OUT, _MOST_ROWS = 400, 8_000


def subspace(rows: np.ndarray, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """An orthonormal basis that nearly spans the rows' leading principal components, shape (features, dimensions)."""
    sample = rows[:: len(rows) // 6_000 + 1]
    basis = rng.standard_normal((rows.shape[1], min(dimensions, *sample.shape)), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    return basis


def _coordinates(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Unit rows in the basis, and in a last column the length of what lies outside it."""
    inside = rows @ basis
    return np.column_stack([inside, np.sqrt(np.maximum(1 - np.vecdot(inside, inside), 0))])


@dataclass(frozen=True)
class Verifier:
    """``references`` are the training rows in order of animal, and animal k's begin at ``starts[k]``."""

    basis: np.ndarray
    damper: np.ndarray
    references: np.ndarray
    discounts: np.ndarray
    starts: np.ndarray
    cohort: np.ndarray

    @classmethod
    def fit(cls, basis: np.ndarray, points: np.ndarray, labels: np.ndarray, strangers: np.ndarray) -> "Verifier":
        order = np.argsort(labels, kind="stable")
        points = points[order]
        _, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
        residuals = (points - np.repeat(np.add.reduceat(points, starts) / counts[:, None], counts, axis=0))[:, :-1]
        values, vectors = (part[..., -_NUISANCES:] for part in np.linalg.eigh(residuals.T @ residuals))
        damper = np.eye(points.shape[1], dtype=np.float32)
        damper[:-1, :-1] -= (
            vectors * (1 - 1 / np.sqrt(1 + np.maximum(values, 0) / (0.4 * values.mean() + 1e-12))) @ vectors.T
        )
        references, cohort = (np.ascontiguousarray(unit(rows @ damper)[:, :-1]) for rows in (points, strangers))
        discounts = stack(lambda block: (block @ cohort.T).max(axis=1) / 2, references, 2_048)
        return cls(basis, damper, references, discounts, starts, cohort)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The score of each scaled row for each animal."""
        return self.at(_coordinates(rows, self.basis))

    def at(self, points: np.ndarray) -> np.ndarray:
        def score(block: np.ndarray) -> np.ndarray:
            likeness = np.maximum.reduceat(block @ self.references.T - self.discounts, self.starts, axis=1)
            return likeness - (block @ self.cohort.T).max(axis=1, keepdims=True) / 2

        return stack(score, unit(points @ self.damper)[:, :-1], 256)


def fit_verifier(
    rows: np.ndarray,
    labels: np.ndarray,
    fold: np.ndarray,
    original: np.ndarray,
    cohort: np.ndarray,
    cohort_labels: np.ndarray,
    learnt: bool,
    rng: np.random.Generator,
) -> tuple[Verifier, Gate]:
    """The verifier, and what it scores for animals, and for dates or encounters, that are held out of it.

    Features that were ``learnt`` from these animals make each look more distinct than a real stranger would, so a
    held-out animal takes with it the features that respond most to it. Its copies are scored too, since strangers
    are heard in all conditions.
    """
    basis = subspace(np.concatenate([rows[:: len(rows) // 5_000 + 1], cohort]), _DIMENSIONS, rng)
    points, made_up = _coordinates(rows, basis), _coordinates(cohort, basis)
    verifier, animals = Verifier.fit(basis, points, labels, made_up), labels.max() + 1
    if animals < FEWEST_ANIMALS:
        return verifier, Gate()
    strangers, residents = [], [np.empty(0)]
    owners = np.argmax([rows[labels == animal].mean(axis=0) for animal in range(animals)], axis=0)
    sample = np.union1d(rng.permutation(len(rows))[:_MOST_ROWS], np.unique(labels, return_index=True)[1])
    for absent in animal_folds(animals, _ANIMAL_FOLDS):
        held = np.isin(labels[sample], absent)
        kept = ~(learnt & np.isin(owners, absent))
        seen, others = _coordinates(unit(rows[sample] * kept), basis), _coordinates(unit(cohort * kept), basis)
        without = Verifier.fit(basis, seen[~held], labels[sample][~held], others[~np.isin(cohort_labels, absent)])
        for animal in absent:
            tried = np.resize(
                rng.permutation(np.flatnonzero(labels[sample] == animal)),
                max(20, 4 * _MOST_HELD_OUT // animals),
            )
            strangers.append(without.at(seen[tried]).max(axis=1))
    for number in range(FOLDS):
        if len(tried := rng.permutation(np.flatnonzero((fold == number) & original))[:_MOST_HELD_OUT]):
            without = Verifier.fit(basis, points[fold != number], labels[fold != number], made_up)
            residents.append(without.at(points[tried])[np.arange(len(tried)), labels[tried]])
    return verifier, Gate.of(np.concatenate(strangers), np.concatenate(residents), animals)
