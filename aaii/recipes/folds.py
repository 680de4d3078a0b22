"""Validation within the training rows, keeping dates apart where an animal has several, or failing that encounters."""

import numpy as np
import pandas as pd

FOLDS = 3
NEVER = -1


def folds(calls: pd.DataFrame) -> np.ndarray:
    """The fold in which each call is held out; ``NEVER`` for an animal with a single encounter."""
    from aaii.data.split import LEVELS, blocks, time_order

    grouped, rank = [blocks(calls, level) for level in LEVELS], time_order(calls)
    fold = np.full(len(calls), NEVER)
    for number, (_, rows) in enumerate(sorted(calls.groupby("individual").indices.items())):
        rows = rows[np.argsort(rank[rows])]
        for block in grouped:
            turn = pd.factorize(block[rows])[0]
            if turn.max() > 0:
                # Runs in time, so that a held-out call's neighbours are held out with it.
                fold[rows] = (turn * min(FOLDS, turn.max() + 1) // (turn.max() + 1) + number) % FOLDS
                break
    return fold


def animal_folds(animals: int, most: int) -> list[np.ndarray]:
    """Groups of animals to hold out in turn."""
    return [np.arange(first, animals, min(most, animals)) for first in range(min(most, animals))]
