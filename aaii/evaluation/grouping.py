"""Group calls into individuals without being told how many.

Two groups are different animals when the squared distance between their centres exceeds a multiple of the variance
within groups. The multiple is larger for small groups, whose centres are uncertain and which may be one song heard
several times. No distance is fixed in advance, so a population of one stays one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array

from aaii.features.spectrogram import unit
from aaii.parallel import stack

SEPARATION, SMALL_GROUP = 0.15, 2.8
DIMENSIONS = 60
# The range of the count comes from making the rule this much stricter and laxer.
_DOUBT = 1.35
_MOST_IN_TREE = 8_000
_SEEDS_PER_POINT = 0.35
# Where animals differ greatly, a difference below this share of theirs lies between songs or days, however clear it is.
# Averaging each encounter has already removed much of that.
_RELATIVE = {False: 0.5, True: 0.3}


@dataclass(frozen=True)
class Grouping:
    """``labels`` count from 0 by size. ``margin`` is how much nearer each point is to its group than to the next, 0
    to 1.
    """

    labels: np.ndarray
    margin: np.ndarray
    fewest: int
    most: int
    points: np.ndarray


def group(rows: np.ndarray, seed: int, pooled: bool = False) -> Grouping:
    """Group rows of a :class:`VoiceSpace`, which are ``pooled`` if each is the mean of an encounter's clips."""
    sample = np.sort(np.random.default_rng(seed).permutation(len(rows))[:_MOST_IN_TREE])
    points = unit(rows[:, :DIMENSIONS]).astype(np.float32)
    labels, fewest, most = _cluster(points[sample], _RELATIVE[pooled])
    if labels.max() > 0:
        # The first groups show how one animal's calls vary, and the second pass discounts that.
        residuals = unit(rows[sample]) - _centres(unit(rows[sample]), labels)[labels]
        within = residuals.T @ residuals
        whitener = np.linalg.inv(
            np.linalg.cholesky(within + (np.linalg.eigvalsh(within)[-DIMENSIONS:].mean() + 1e-9) * np.eye(len(within)))
        ).T
        white = rows @ whitener.astype(np.float32)
        points = unit(white @ np.linalg.eigh(white[sample].T @ white[sample])[1][:, -DIMENSIONS:])
        labels, fewest, most = _cluster(points[sample], _RELATIVE[pooled])
    nearest = _nearest(points, _centres(points[sample], labels))
    _, labels, sizes = np.unique(nearest[:, 0].astype(int), return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return Grouping(
        rank[labels], 1 - nearest[:, 1] / nearest[:, 2], min(fewest, len(sizes)), max(most, len(sizes)), points
    )


def _centres(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    members = csr_array((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))))
    return (members @ points) / np.bincount(labels)[:, None].astype(np.float32)


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each point its nearest centre, and its squared distances from that and the next."""

    def search(block: np.ndarray) -> np.ndarray:
        distances = np.maximum(
            np.vecdot(block, block)[:, None] - 2 * block @ centres.T + np.vecdot(centres, centres), 1e-9
        )
        return np.column_stack(
            [
                distances.argmin(axis=1),
                np.partition(np.pad(distances, ((0, 0), (0, 1)), constant_values=np.inf), 1)[:, :2],
            ]
        )

    return stack(search, points, 2_048)


def _settle(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    for _ in range(4):
        labels = np.unique(
            _nearest(points, _centres(points, np.unique(labels, return_inverse=True)[1]))[:, 0], return_inverse=True
        )[1]
    return labels


def _cluster(points: np.ndarray, relative: float) -> tuple[np.ndarray, int, int]:
    """Labels, and the counts under a stricter and a laxer rule."""
    if len(points) < 4:
        return np.zeros(len(points), int), 1, len(points)
    seeds = fcluster(linkage(points, "ward"), max(2, round(_SEEDS_PER_POINT * len(points))), "maxclust") - 1
    merges, evidence = _agglomerate(points, seeds)
    evidence /= max(1, relative * np.quantile(evidence[len(evidence) - max(1, _count(evidence) - 1) :], 0.9))
    fewest, count, most = (_count(evidence / strictness) for strictness in (_DOUBT, 1, 1 / _DOUBT))
    owner = np.arange(len(merges) + 1)
    for kept, absorbed in merges[: len(owner) - count]:
        owner[owner == absorbed] = kept
    return _settle(points, owner[seeds]), fewest, most


def _agglomerate(points: np.ndarray, labels: np.ndarray) -> tuple[list[tuple[int, int]], np.ndarray]:
    """Merge the least separate pair until one group is left. Evidence above 1 says that a pair was two animals."""
    centres, sizes = _centres(points, labels).astype(float), np.bincount(labels).astype(float)
    scatter, freedom = float(((points - centres[labels]) ** 2).sum()), len(points) - len(sizes)
    alive = np.ones(len(sizes), bool)

    def costs(one: int) -> np.ndarray:
        cost = ((centres - centres[one]) ** 2).sum(axis=1) / (SEPARATION + SMALL_GROUP * (1 / sizes + 1 / sizes[one]))
        return np.where(alive & (np.arange(len(sizes)) != one), cost, np.inf)

    table = np.stack([costs(one) for one in range(len(sizes))])
    partner, merges, evidence = table.argmin(axis=1), [], []
    for _ in range(len(sizes) - 1):
        kept = int(table[np.arange(len(sizes)), partner].argmin())
        absorbed, total = int(partner[kept]), sizes[kept] + sizes[partner[kept]]
        merges.append((kept, absorbed))
        evidence.append(table[kept, absorbed] * freedom / (scatter + 1e-9))
        scatter += sizes[kept] * sizes[absorbed] / total * ((centres[kept] - centres[absorbed]) ** 2).sum()
        centres[kept] += (centres[absorbed] - centres[kept]) * sizes[absorbed] / total
        sizes[kept], alive[absorbed], freedom = total, False, freedom + 1
        table[absorbed], table[:, absorbed] = np.inf, np.inf
        table[kept] = table[:, kept] = costs(kept)
        stale = alive & (np.isin(partner, [kept, absorbed]) | (table[:, kept] < table[np.arange(len(sizes)), partner]))
        partner[stale] = table[stale].argmin(axis=1)
    return merges, np.array(evidence)


def _count(evidence: np.ndarray) -> int:
    """The number of groups at the start of the stretch of merges that most clearly joins different animals."""
    best, count, total = 0.0, 1, 0.0
    for groups, weight in enumerate(np.log(evidence[::-1] + 1e-12), 2):
        total = max(total, 0) + weight
        if total > best:
            best, count = total, groups
    return count
