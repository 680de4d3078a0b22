"""Is this call as like one of the animal's as its own calls are? The score that tells a stranger.

A classifier only says which known animal is nearest. Here a call is compared with the animal's training calls, after
damping the directions in which one animal's calls vary. Both sides are then discounted by their likeness to a cohort
of made-up strangers, since a call that resembles everybody is weak evidence of anybody.
"""

from dataclasses import dataclass

import numpy as np

from aaii.features.spectrogram import unit
from aaii.parallel import stack

DIMENSIONS, _NUISANCES = 320, 30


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
    def fit(cls, basis: np.ndarray, rows: np.ndarray, labels: np.ndarray, made_up: np.ndarray) -> "Verifier":
        order = np.argsort(labels, kind="stable")
        points, strangers = _coordinates(rows, basis)[order], _coordinates(made_up, basis)
        _, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
        residuals = (points - np.repeat(np.add.reduceat(points, starts) / counts[:, None], counts, axis=0))[:, :-1]
        values, vectors = (part[..., -_NUISANCES:] for part in np.linalg.eigh(residuals.T @ residuals))
        damper = np.eye(points.shape[1], dtype=np.float32)
        damper[:-1, :-1] -= (
            vectors * (1 - 1 / np.sqrt(1 + np.maximum(values, 0) / (0.4 * values.mean() + 1e-12))) @ vectors.T
        )
        references, cohort = (np.ascontiguousarray(unit(own @ damper)[:, :-1]) for own in (points, strangers))
        discounts = stack(lambda block: (block @ cohort.T).max(axis=1) / 2, references, 2_048)
        return cls(basis, damper, references, discounts, starts, cohort)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The score of each scaled row for each animal."""

        def score(block: np.ndarray) -> np.ndarray:
            likeness = np.maximum.reduceat(block @ self.references.T - self.discounts, self.starts, axis=1)
            return likeness - (block @ self.cohort.T).max(axis=1, keepdims=True) / 2

        return stack(score, unit(_coordinates(rows, self.basis) @ self.damper)[:, :-1], 256)
