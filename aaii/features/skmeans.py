"""Spherical k-means feature learning (Stowell and Plumbley 2014), as a scikit-learn transformer."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from aaii.features.spectrogram import unit
from aaii.parallel import each, stack

_BLOCK = 4096


class SphericalKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Whiten the rows, learn unit directions that they cluster about, and project onto those.

    Parameters
    ----------
    n_clusters
        The number of directions.
    n_components
        The principal components kept: a count, or the share of the variance to reach.
    damping
        Each kept eigenvalue is raised by this multiple of the smallest before whitening.
    max_iter
        Rounds of assignment and update.

    Attributes
    ----------
    mean_ : (features,)
    whitener_ : (features, components)
    cluster_centers_ : (n_clusters, components)

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(200, 8))
    >>> SphericalKMeans(n_clusters=5, random_state=0).fit_transform(rows).shape
    (200, 5)
    """

    def __init__(
        self,
        n_clusters: int = 500,
        *,
        n_components: float = 0.99,
        damping: float = 0.0,
        max_iter: int = 10,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_components = n_components
        self.damping = damping
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        self.mean_ = X.mean(axis=0)
        self.whitener_ = self._whitener(X)
        rows = stack(lambda block: unit((block - self.mean_) @ self.whitener_), X, _BLOCK)
        rng = check_random_state(self.random_state)
        centres = rows[rng.choice(len(rows), self.n_clusters, replace=len(rows) < self.n_clusters)]
        for _ in range(self.max_iter):
            nearest = _nearest(rows, centres)
            members = csr_array(
                (np.ones(len(rows), rows.dtype), (nearest, np.arange(len(rows)))), (len(centres), len(rows))
            )
            centres = unit(members @ rows + centres)  # the old centre keeps an empty cluster alive
        self.cluster_centers_ = centres
        self.n_iter_ = self.max_iter
        self._n_features_out = self.n_clusters
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return np.asarray((X - self.mean_) @ self.whitener_ @ self.cluster_centers_.T, X.dtype)

    def _whitener(self, X: np.ndarray) -> np.ndarray:
        def scatter(start: int) -> np.ndarray:
            centred = X[start : start + _BLOCK] - self.mean_
            return centred.T @ centred

        values, vectors = np.linalg.eigh(sum(each(scatter, range(0, len(X), _BLOCK))) / len(X))
        values, vectors = np.maximum(values[::-1], 0), vectors[:, ::-1]
        if self.n_components < 1:
            kept = int(np.searchsorted(values.cumsum(), self.n_components * values.sum())) + 1
        else:
            kept = int(self.n_components)
        kept = max(1, min(kept, int((values > 1e-6 * values[0]).sum())))
        return vectors[:, :kept] / np.sqrt(values[:kept] + self.damping * values[kept - 1] + 1e-12)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _nearest(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return stack(lambda block: (block @ centres.T).argmax(axis=1), rows, _BLOCK)
