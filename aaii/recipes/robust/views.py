"""Learn the encoder, and choose its views by validation."""

from itertools import combinations

import numpy as np
import pandas as pd

from aaii.data.clips import Clips
from aaii.features.band import Band
from aaii.features.voice import LOOSE_VIEWS, TIGHT_VIEWS, Encoder, View
from aaii.recipes.folds import NEVER, folds
from aaii.recipes.mixing import in_turns
from aaii.recipes.robust import augment
from aaii.recipes.robust.ridge import PENALTY, Scaler, can_validate, exaggerated, held_out_logits
from aaii.recipes.robust.verifier import subspace

_LEARNING_CALLS, _LEARNING_COPIES = 400, 100
_TRIAL_ANIMALS, _TRIAL_CALLS = 30, 400
# Other views replace the default only if they gain this much, and more than the gain's standard error over animals.
_SMALLEST_GAIN = 0.02


def default_views(band: Band) -> dict[str, View]:
    """One view of whole syllables for a loose cut; every view for short calls, where each costs little."""
    return TIGHT_VIEWS if band.tight else {"syllables": LOOSE_VIEWS["syllables"]}


def learn_encoder(
    calls: Clips, backgrounds: Clips, band: Band, views: dict[str, View], rng: np.random.Generator
) -> Encoder:
    """Learn codebooks from calls taken evenly from every animal, and from a few copies moved elsewhere."""
    sample = calls[np.resize(in_turns(calls.names, rng), min(_LEARNING_CALLS, 4 * len(calls)))]
    copies = augment.moved(sample[: min(_LEARNING_COPIES, len(sample) // 3 + 1)], backgrounds, band, 1, rng)[0]
    return Encoder.learn([*sample.sounds, *copies], band, views, int(rng.integers(2**31)))


def choose_encoder(calls: Clips, backgrounds: Clips, band: Band, rng: np.random.Generator) -> Encoder:
    """The default views, unless others name held-out calls, and their copies in other places, clearly better."""
    default = tuple(default_views(band))
    trial = calls[np.isin(calls.names, rng.permutation(np.unique(calls.names))[:_TRIAL_ANIMALS])]
    trial = trial[in_turns(trial.names, rng)[:_TRIAL_CALLS]]
    labels, fold = np.unique(trial.names, return_inverse=True)[1], folds(trial.table)
    if band.tight or not can_validate(labels, fold, np.ones(len(trial), bool)):
        return learn_encoder(calls, backgrounds, band, default_views(band), rng)
    encoder = learn_encoder(calls, backgrounds, band, LOOSE_VIEWS, rng)
    copies, origin = augment.moved(trial, backgrounds, band, 1, rng)
    origin = np.concatenate([np.arange(len(trial)), origin])
    labels, fold = labels[origin], fold[origin]
    widths = np.cumsum([2 * view.centroids for view in encoder.views.values()])
    reduced = {}
    for name, rows in zip(
        encoder.views, np.split(encoder.embed([*trial.sounds, *copies]), widths[:-1], axis=1), strict=True
    ):
        rows = Scaler.fit(rows)(rows)
        reduced[name] = rows @ subspace(rows, 200, rng)

    def recalls(names: tuple[str, ...]) -> pd.Series:
        rows = np.hstack([reduced[name] for name in names])
        named = held_out_logits(rows, exaggerated(rows, origin), labels, fold, [PENALTY])[0].argmax(axis=1)
        return pd.Series(named == labels)[fold != NEVER].groupby(labels[fold != NEVER]).mean()

    best, usual = default, recalls(default)
    needed = _SMALLEST_GAIN
    for names in (subset for size in (1, 2, 3) for subset in combinations(encoder.views, size)):
        gain = recalls(names) - usual
        if gain.mean() > max(needed, gain.sem()):
            best, needed = names, gain.mean() + 0.005
    return encoder.keeping(best)
