"""What each part of `robust` is worth, by validation within the training rows. No test row is read.

Ovenbirds: train on one song a bird at its nearest microphone, four times over, and score the other training songs on
all microphones, plain and over another site's background. Finches: three folds of dates within the training rows of
later-days.
"""

from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import reference, row

from aaii.data.clips import Clips
from aaii.data.load import load
from aaii.data.manifest import read_manifest
from aaii.features import voice
from aaii.parallel import cores
from aaii.recipes.folds import FOLDS, folds
from aaii.recipes.mixing import adversarial_donors
from aaii.recipes.robust import augment, embedding, ridge
from aaii.recipes.robust.recipe import RobustRecipe

measure_band = embedding.measure_band
CHANGES = {
    "default": [],
    "a fixed band, 200 to 10,500 Hz": [
        patch.object(
            embedding,
            "measure_band",
            lambda *given: replace(measure_band(*given), rate=24_000, low_hz=200, high_hz=10_500),
        )
    ],
    "no copies": [patch.object(RobustRecipe, "_copies", lambda *_: ([], np.empty(0, int)))],
    "copies only mixed, at natural level": [patch.multiple(augment, REVERBERATED=0, COLOURED=0, HEADROOM_DB=(90, 99))],
    "copies not exaggerated": [patch.object(ridge, "EXAGGERATION", 1)],
    "echoes not subtracted": [patch.object(voice, "_LEAST_KEPT", 1)],
    "one view, of 43 ms patches": [
        patch.dict(voice.LOOSE_VIEWS, syllables=voice.LOOSE_VIEWS["notes"]),
        patch.dict(voice.TIGHT_VIEWS, {"notes": voice.TIGHT_VIEWS["notes"]}, clear=True),
    ],
}


def training_rows(name: str) -> Clips:
    manifest = read_manifest(reference(name))
    return load(manifest.where(manifest.rows.split == "train"))[0]


def right(recipe: RobustRecipe, calls: Clips) -> pd.Series:
    return pd.Series(
        recipe.classes_[recipe.predict(calls.sounds).probabilities.argmax(axis=1)] == calls.names, calls.names
    )


def ovenbirds(clips: Clips) -> np.ndarray:
    table, scores = clips.table, []
    song = (
        table.sort_values(["date", "time"])
        .groupby("individual")
        .encounter.transform(lambda own: pd.factorize(own)[0])
        .sort_index()
    )
    nearest = table.distance_m == table.groupby("encounter").distance_m.transform("min")
    for seed, turn in enumerate((0, -1, 1, 2)):
        chosen = song == turn % (song.groupby(table.individual).transform("max") + 1)
        recipe, calls, backgrounds = (
            RobustRecipe(seed=seed).fit(clips[chosen & nearest]),
            clips[~chosen].foreground,
            clips[~chosen].background,
        )
        mixes = calls.mixed_with(backgrounds[adversarial_donors(calls, backgrounds, np.random.default_rng(0))])
        scores.append([right(recipe, test).groupby(level=0).mean().mean() for test in (calls, mixes)])
    return np.mean(scores, axis=0)


def finches(clips: Clips) -> float:
    fold = folds(clips.table)
    answers = [right(RobustRecipe(seed=at).fit(clips[fold != at]), clips[fold == at]) for at in range(FOLDS)]
    return pd.concat(answers).groupby(level=0).mean().mean()


if __name__ == "__main__":
    with cores(None):
        birds, captives = training_rows("ovenbird/later.csv"), training_rows("zebra-finch/later-days.csv")
        row("change", "ovenbird, one song", "the same, adversarial", "finch")
        for name, patches in CHANGES.items():
            with ExitStack() as stack:
                for change in patches:
                    stack.enter_context(change)
                row(name, *ovenbirds(birds), finches(captives))
