"""The page on which a person settles doubtful clips, by eye and ear."""

from pathlib import Path

import numpy as np
import pandas as pd

from aaii.data.load import load
from aaii.data.manifest import Manifest
from aaii.features.band import measure_band
from aaii.features.spectrogram import unit
from aaii.parallel import each
from aaii.recipes.interface import Prediction
from aaii.recipes.model import Model
from aaii.report.page import write_page
from aaii.report.spectrograms import Specimen, clip_caption

_MOST_CLIPS = 100
_CLEAR_PROBABILITY = 0.6


def write_review(path: Path, model: Model, manifest: Manifest, table: pd.DataFrame, prediction: Prediction) -> None:
    """Each ``unsure`` clip, and each accepted one with a close second, beside its two likeliest animals' calls."""
    close = (table.decision == "known") & (table.probability < _CLEAR_PROBABILITY)
    doubtful = np.flatnonzero((table.decision == "unsure") | close)
    shown = np.sort(doubtful[np.argsort(-table.score.to_numpy()[doubtful], kind="stable")][:_MOST_CLIPS])
    clips = load(manifest.where(np.isin(np.arange(len(table)), shown)))[0]
    references = model.examples.clips().foreground
    band = getattr(model.recipe, "band_", None) or measure_band(references.sounds, [], 0)
    likeness = np.zeros((len(clips), len(references)))
    if len(clips) and (known := model.recipe.predict(references.sounds).embeddings) is not None:
        likeness = (
            unit(model.recipe.predict(clips.sounds).embeddings - known.mean(axis=0))
            @ unit(known - known.mean(axis=0)).T
        )
    pictures: dict[int, Specimen] = {}

    def case(at: int) -> dict[str, object]:
        row, probabilities = table.iloc[shown[at]], prediction.probabilities[shown[at]]
        specimens = [Specimen.of(clips.sounds[at], f"This clip: {clip_caption(clips.table.iloc[at])}", band)]
        for column, count in zip(np.argsort(-probabilities)[:2], (2, 1), strict=True):
            own = np.flatnonzero(references.names == model.animals[column])
            for nearest in own[np.argsort(-likeness[at, own])][:count]:
                if nearest not in pictures:
                    pictures[nearest] = Specimen.of(
                        references.sounds[nearest], f"Reference: {model.animals[column]}", band
                    )
                specimens.append(pictures[nearest])
        return {"row": row, "number": shown[at] + 2, "specimens": specimens}

    cases = list(each(case, range(len(clips)), "Review page"))
    counts = table.decision.value_counts().to_dict()
    write_page("review.html", path, cases=cases, doubtful=len(doubtful), counts=counts, synthetic=model.synthetic)
