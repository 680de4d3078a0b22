"""A random forest grown by scikit-learn and kept as node arrays, so that it outlives any version of scikit-learn."""

from dataclasses import dataclass

import numpy as np

from aaii.parallel import each, stack

TREES = 200
# The tree builder sorts a feature at every node, which is far quicker when it has few distinct values.
BINS = 16
_ROWS_FOR_QUANTILES = 5_000


@dataclass(frozen=True)
class Forest:
    """All trees' nodes in one table. A row goes right when its ``feature`` exceeds the ``threshold``.

    A leaf is its own two ``children`` and votes for its ``label``.
    """

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    label: np.ndarray

    @classmethod
    def grow(cls, features: np.ndarray, labels: np.ndarray, seed: int) -> "Forest":
        """Grow entropy trees to purity on bootstrap samples, trying the root of the number of features at each node."""
        from sklearn.tree import DecisionTreeClassifier

        sample = features[np.random.default_rng(seed).permutation(len(features))[:_ROWS_FOR_QUANTILES]]
        ordered = np.sort(sample.T)
        below = np.linspace(0, len(sample) - 1, BINS + 1).astype(int)[1:-1]
        edges = (ordered[:, below] + ordered[:, np.minimum(below + 1, len(sample) - 1)]) / 2

        def quantise(columns: range) -> np.ndarray:
            block = features[:, columns.start : columns.stop].T.copy()
            return (block[:, None, :] > edges[columns][:, :, None]).sum(axis=1, dtype=np.uint8).astype(np.float32)

        binned = stack(quantise, range(features.shape[1]), 16).T

        def tree(number: int) -> tuple[np.ndarray, ...]:
            rng = np.random.default_rng([seed, number])
            drawn = np.bincount(rng.integers(len(labels), size=len(labels)), minlength=len(labels))
            learner = DecisionTreeClassifier(criterion="entropy", max_features="sqrt", random_state=rng.integers(2**31))
            nodes = learner.fit(binned, labels, drawn.astype(float), check_input=False).tree_
            leaf = nodes.children_left < 0
            children = np.column_stack([nodes.children_left, nodes.children_right])
            children[leaf] = np.flatnonzero(leaf)[:, None]
            feature = np.where(leaf, 0, nodes.feature)
            threshold = edges[feature, np.where(leaf, 0, nodes.threshold).astype(int)]
            return children, feature, threshold, learner.classes_[nodes.value[:, 0].argmax(axis=1)]

        children, feature, threshold, label = zip(*each(tree, range(TREES), "Forest"), strict=True)
        roots = np.cumsum([0, *map(len, feature[:-1])])
        return cls(
            roots,
            np.concatenate([nodes + root for nodes, root in zip(children, roots, strict=True)], dtype=np.int32),
            np.concatenate(feature, dtype=np.int16),
            np.concatenate(threshold),
            np.concatenate(label, dtype=np.int16),
        )

    def check(self) -> None:
        """Raise ValueError unless every path leads down to a leaf."""
        own = np.arange(len(self.children))[:, None]
        if not ((self.children > own).all(axis=1) | (self.children == own).all(axis=1)).all():
            raise ValueError("the forest has a loop")

    def votes(self, features: np.ndarray, classes: int) -> np.ndarray:
        """The share of trees that vote for each class, shape (rows, classes)."""

        def descend(block: np.ndarray) -> np.ndarray:
            rows = np.repeat(np.arange(len(block)), len(self.roots))
            nodes = np.tile(self.roots, len(block))
            moving = np.arange(len(nodes))
            while len(moving):
                at = nodes[moving]
                right = block[rows[moving], self.feature[at]] > self.threshold[at]
                nodes[moving] = self.children[at, right.view(np.int8)]
                moving = moving[nodes[moving] != at]
            counts = np.bincount(rows * classes + self.label[nodes], minlength=len(block) * classes)
            return counts.reshape(-1, classes) / len(self.roots)

        return stack(descend, features, 256)
