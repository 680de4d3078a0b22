"""The ``robust`` recipe: learnt patches and structured mixing, taken further."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from aaii.audio.read import Channels, resample
from aaii.audio.sounds import Sound
from aaii.data.clips import Clips
from aaii.errors import InputError
from aaii.features.voice import FRAME_S, Codebook, Encoder, View
from aaii.parallel import stack
from aaii.recipes.folds import NEVER
from aaii.recipes.interface import Arrays, Call, from_arrays, to_arrays
from aaii.recipes.robust.augment import copies_per_call
from aaii.recipes.robust.embedding import EmbeddingRecipe
from aaii.recipes.robust.finding import find_calls
from aaii.recipes.robust.memory import BACKGROUND, CALL, COPY, Memory
from aaii.recipes.robust.views import choose_encoder
from aaii.words import counted

_SAME_CLIP = 0.9999


@dataclass
class RobustRecipe(EmbeddingRecipe):
    """The default recipe. It has no settings: what it adapts, it measures or validates on the training rows."""

    name: str = "robust"
    seed: int = 0

    def embed(self, sounds: Sequence[Sound], label: str | None = None) -> np.ndarray:
        return self.encoder_.embed(sounds, label)

    def _prepare(self, calls: Clips, backgrounds: Clips, rng: np.random.Generator) -> None:
        self.encoder_ = choose_encoder(calls, backgrounds, self.band_, rng)

    def _learnt_widths(self) -> list[int]:
        return [view.centroids for view in self.encoder_.views.values() for _ in ("excess", "maximum")]

    def _exaggerates(self) -> bool:
        """A short call's copy has lost much of its voice, and exaggerating that loss costs more than it cures."""
        return not self.band_.tight

    def held_as(self, sounds: Sequence[Sound]) -> np.ndarray:
        """For each sound that is one of the training calls, its animal; for the rest, an empty name."""
        calls = self.memory_.role == CALL
        known, names = self.scaler_(self.memory_.embeddings[calls]), np.append(self.memory_.animal[calls], "")

        def position(block: np.ndarray) -> np.ndarray:
            likeness = block @ known.T
            return np.where(likeness.max(axis=1) > _SAME_CLIP, likeness.argmax(axis=1), -1)

        return names[stack(position, self.scaler_(self.embed(sounds)), 256)]

    def enrolled(self, new: Clips, examples: Clips, seed: int) -> "RobustRecipe":
        """A recipe that also knows the ``new`` clips, given a few stored ``examples`` of the old.

        New calls are moved over old backgrounds and old calls over new ones. Otherwise the new places would be heard
        only under the new animals, and would name them.
        """
        rng = np.random.default_rng([seed, len(self.memory_.role)])
        calls, backgrounds, old = new.foreground, new.background, examples.foreground
        grown = copy(self)
        grown.copies_ = min(self.copies_, 4 * copies_per_call(len(calls)))
        memory = self.memory_ + grown.remember(calls, backgrounds, backgrounds + examples.background, rng)
        if len(backgrounds):
            # Old animals hear the new places as often as new animals do.
            places = len(set(backgrounds.names)), len(set(self.memory_.animal[self.memory_.role == BACKGROUND]))
            wanted = (self.memory_.role == COPY).sum() * places[0] / max(1, places[1] or places[0])
            sounds, origin = self._copies(old, backgrounds, int(np.clip(wanted / len(old), 1, 40)), rng)
            held = {
                name: self.memory_.fold[(self.memory_.animal == name) & (self.memory_.role == CALL)]
                for name in old.names
            }
            fold = np.array(
                [
                    held[name][at] if at < len(held[name]) else NEVER
                    for name, at in zip(old.names, old.table.turn, strict=True)
                ]
            )
            moved = self.embed(sounds).astype(np.float16)
            memory += Memory(moved, np.full(len(sounds), COPY), old.names[origin], fold[origin], origin)
        grown.copies_, grown.mixed_ = self.copies_, self.mixed_ or len(backgrounds) > 0
        grown.fit_memory(memory)
        return grown

    def scan_margin(self) -> float:
        if self.detector_ is None:
            raise InputError(
                "This model has no detector, since it was trained without backgrounds. `aaii prepare` finds them."
            )
        return max(1.0, 1.2 * self.band_.clip_s)

    def find(self, audio: Channels, rate: int, threshold: float | None) -> list[Call]:
        return find_calls(self, self.encoder_, resample(audio, rate, self.band_.rate), threshold)

    def describe(self) -> str:
        band = self.band_
        over = (
            "other animals' training backgrounds" if self.mixed_ else "coloured noise, since no backgrounds were given"
        )
        return (
            f"Spectrograms of {band.low_hz:,.0f} to {band.high_hz:,.0f} Hz in "
            f"{1000 * FRAME_S * band.time_scale:.3g} ms frames "
            f"were {'log-compressed' if band.tight else 'normalised by their noise floor'} and matched against "
            f"{sum(view.centroids for view in self.encoder_.views.values()):,} patches learnt by spherical k-means "
            f"({', '.join(self.encoder_.views)}). Each training call was also filtered, reverberated and "
            f"mixed with {over} "
            f"({'once' if self.copies_ == 1 else counted(self.copies_, 'time')}). {self._describe_head()}"
        )

    def state(self) -> tuple[dict[str, Any], Arrays]:
        settings, arrays = super().state()
        for name, codebook in self.encoder_.codebooks.items():
            arrays = {**arrays, **to_arrays(f"codebook.{name}", codebook)}
        return settings | {"views": {name: asdict(view) for name, view in self.encoder_.views.items()}}, arrays

    def restore(self, settings: Mapping[str, Any], arrays: Arrays) -> None:
        super().restore(settings, arrays)
        views = {name: View(**view) for name, view in settings["views"].items()}
        self.encoder_ = Encoder(
            self.band_, views, {name: from_arrays(f"codebook.{name}", Codebook, arrays) for name in views}
        )
