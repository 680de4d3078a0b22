"""What the verifier scores for animals, and for dates or encounters, that are held out of it."""

import numpy as np

from aaii.features.spectrogram import unit
from aaii.parallel import each
from aaii.recipes.folds import FOLDS, animal_folds
from aaii.recipes.gate import FEWEST_ANIMALS, Gate
from aaii.recipes.robust.memory import CALL, COPY, STRANGER, Memory
from aaii.recipes.robust.ridge import Scaler
from aaii.recipes.robust.verifier import Verifier

_ANIMAL_FOLDS = 12
_MOST_HELD_OUT, _MOST_ROWS = 400, 6_000


def fit_gate(memory: Memory, basis: np.ndarray, learnt_widths: list[int], rng: np.random.Generator) -> Gate:
    """Hold out each animal in turn, and each fold.

    Features that were learnt from these animals make each look more distinct than a real stranger would. So a held-out
    animal takes with it the features that respond most to it, and the parts of the embedding, of ``learnt_widths``,
    are brought back to unit length. Strangers are heard in all conditions, so the held-out calls or their copies stand
    for them, whichever score higher.
    """
    chosen = _sample(memory, rng)
    embeddings, role, fold = memory.embeddings[chosen].astype(np.float32), memory.role[chosen], memory.fold[chosen]
    classes, labels = np.unique(memory.animal[chosen], return_inverse=True)
    if len(classes) < FEWEST_ANIMALS:
        return Gate()
    heard = role <= COPY
    scaled = Scaler.fit(embeddings[heard])(embeddings)
    owners = np.argmax([scaled[heard & (labels == animal)].mean(axis=0) for animal in range(len(classes))], axis=0)

    def scores(rows: np.ndarray, held: np.ndarray, tried: np.ndarray) -> np.ndarray:
        return Verifier.fit(basis, rows[heard & ~held], labels[heard & ~held], rows[~heard & ~held])(rows[tried])

    def as_strangers(absent: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        held, rows = np.isin(labels, absent), embeddings
        if learnt_widths:
            parts = np.split(embeddings * ~np.isin(owners, absent), np.cumsum(learnt_widths)[:-1], axis=1)
            rows = np.hstack([unit(part) for part in parts])
        tried = held & heard
        best = scores(Scaler.fit(rows[heard & ~held])(rows), held, tried).max(axis=1)
        return [(best[own & (role[tried] == CALL)], best[own]) for own in labels[tried] == absent[:, None]]

    found = [pair for pairs in each(as_strangers, animal_folds(len(classes), _ANIMAL_FOLDS)) for pair in pairs]
    residents = [np.empty(0)]
    for number in range(FOLDS):
        # A sample may leave an animal with no other fold to be compared with.
        rest = np.unique(labels[heard & (fold != number)])
        tried = rng.permutation(np.flatnonzero((fold == number) & (role == CALL) & np.isin(labels, rest)))
        if len(tried := tried[:_MOST_HELD_OUT]):
            own = np.searchsorted(rest, labels[tried])
            residents.append(scores(scaled, fold == number, tried)[np.arange(len(tried)), own])
    gates = [Gate.of(strangers, np.concatenate(residents)) for strangers in zip(*found, strict=True)]
    return max(gates, key=lambda gate: np.quantile(gate.strangers, 0.9))


def _sample(memory: Memory, rng: np.random.Generator) -> np.ndarray:
    """The made-up strangers, and enough calls and copies, among them a call of each animal."""
    calls = np.flatnonzero(memory.role == CALL)
    return np.unique(
        np.concatenate(
            [
                rng.permutation(np.flatnonzero(memory.role <= COPY))[:_MOST_ROWS],
                calls[np.unique(memory.animal[calls], return_index=True)[1]],
                np.flatnonzero(memory.role == STRANGER),
            ]
        )
    )
