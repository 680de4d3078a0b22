"""How much identity a set of traits carries (Beecher 1989; Linhart and others 2019)."""

import numpy as np
from scipy.linalg import pinvh

from aaii.evaluation.intervals import FEWEST_ANIMALS, jackknife, student, wilson
from aaii.evaluation.metrics import mean_by

_MOST_CALLS, _MOST_COMPONENTS = 600, 10
# With fewer calls an animal than this, on average, the variation within animals is hardly measured.
_FEWEST_CALLS = 3


def principal_components(traits: np.ndarray) -> np.ndarray:
    """Scores on the principal components of the standardised traits, less any that do not vary."""
    traits = np.asarray(traits, float)
    varying = traits[:, traits.std(axis=0) > 0]
    standard = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    scores, lengths, _ = np.linalg.svd(standard, full_matrices=False)
    return (scores * lengths)[:, lengths > 1e-5 * lengths.max(initial=0)]


def identity_information(features: np.ndarray, names: np.ndarray, encounter: np.ndarray) -> dict[str, float] | None:
    """Beecher's statistic and the discrimination score of a recipe's features, or None if there are too few calls.

    Both assume independent calls and grow with the number of traits, so they take one clip an encounter and at most
    ten principal components. Their intervals, ``…_low`` and ``…_high``, come from a jackknife over animals.
    """
    rows = np.unique(encounter, return_index=True)[1]
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_CALLS]]
    animal = np.unique(names[rows], return_inverse=True)[1]
    animals = int(animal.max()) + 1
    if animals < FEWEST_ANIMALS or len(rows) < _FEWEST_CALLS * animals:
        return None
    components = principal_components(features[rows])[:, : min(_MOST_COMPONENTS, (len(rows) - animals) // 3)]
    if not components.shape[1]:
        return None

    def total_bits(weights: np.ndarray) -> np.ndarray:
        return np.array([beecher_terms(components[kept], animal[kept]).sum() for kept in weights[:, animal] > 0])

    bits = student(total_bits, animals, lowest=0)
    right = mean_by(_discriminated(components, animal), animal, animals, balanced=False)
    score = wilson(*jackknife(right, animals), len(rows), capped=True)
    return {
        "calls": len(rows), "components": components.shape[1],
        "bits": max(0.0, bits.value), "bits_low": bits.low, "bits_high": max(0.0, bits.high),
        "score": score.value, "score_low": score.low, "score_high": score.high,
    }  # fmt: skip


def beecher_terms(components: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Beecher's statistic in bits for each component: ½·log₂((F + n − 1) / n), with n calls an animal on average."""
    labels, counts, means = _groups(components, names)
    between = counts @ (means - components.mean(axis=0)) ** 2 / (len(counts) - 1)
    within = ((components - means[labels]) ** 2).sum(axis=0) / (len(labels) - len(counts))
    return np.log2((between / within + counts.mean() - 1) / counts.mean()) / 2


def discrimination_score(components: np.ndarray, names: np.ndarray) -> float:
    """Leave-one-out accuracy of linear discriminant analysis with equal priors."""
    return float(_discriminated(components, names).mean())


def _discriminated(components: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Whether each call is named right by an analysis of all the others.

    Leaving a call out changes the scatter by one rank, so all the refits come from one inverse.
    """
    labels, counts, means = _groups(components, names)
    rows = np.arange(len(labels))
    residuals = components - means[labels]
    inverse = pinvh(residuals.T @ residuals)
    own = counts[labels] / np.maximum(counts[labels] - 1, 1)
    leverage = np.einsum("ij,jk,ik->i", residuals, inverse, residuals)
    weighted, pulled = components @ inverse, residuals @ inverse
    distances = (
        (weighted * components).sum(axis=1)[:, None] - 2 * weighted @ means.T + ((means @ inverse) * means).sum(axis=1)
    )
    along = (pulled * components).sum(axis=1)[:, None] - pulled @ means.T
    distances[rows, labels], along[rows, labels] = own**2 * leverage, own * leverage
    distances += along**2 * (own / np.maximum(1 - own * leverage, 1e-12))[:, None]
    return (distances.argmin(axis=1) == labels) & (counts[labels] > 1)


def _groups(values: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _, labels, counts = np.unique(names, return_inverse=True, return_counts=True)
    totals = np.zeros((len(counts), values.shape[1]))
    np.add.at(totals, labels, values)
    return labels, counts, totals / counts[:, None]
