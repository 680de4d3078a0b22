"""Our mixing and our head, over any embedding."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from scipy.special import expit

from aaii.audio.sounds import Sound
from aaii.data.clips import Clips
from aaii.features.band import Band, measure_band
from aaii.recipes.folds import NEVER, folds
from aaii.recipes.gate import Gate
from aaii.recipes.interface import Arrays, Prediction, Recipe, from_arrays, softmax, to_arrays, training_calls
from aaii.recipes.robust import augment
from aaii.recipes.robust.holding_out import fit_gate
from aaii.recipes.robust.memory import BACKGROUND, CALL, COPY, STRANGER, Memory
from aaii.recipes.robust.ridge import PENALTY, Linear, Scaler, exaggerated, fit_head, ridge
from aaii.recipes.robust.verifier import DIMENSIONS, Verifier, subspace

_MOST_BACKGROUNDS = 1_000
_DETECTOR_SLOPE = 12


class EmbeddingRecipe(Recipe):
    """Ridge regression names the animal; a verifier scores it; a separate detector says whether there is a call.

    The identifier never sees a background alone, since teaching it to score them evenly would only blind the probe.
    """

    band_: Band

    @abstractmethod
    def embed(self, sounds: Sequence[Sound], label: str | None = None) -> np.ndarray:
        """A row for each sound."""

    @abstractmethod
    def _prepare(self, calls: Clips, backgrounds: Clips, rng: np.random.Generator) -> None:
        """Learn whatever :meth:`embed` needs."""

    def _learnt_widths(self) -> list[int]:
        """If the features were learnt from the training calls, the widths of an embedding's parts of unit length."""
        return []

    def _exaggerates(self) -> bool:
        return False

    def _copies(
        self, calls: Clips, backgrounds: Clips, count: int, rng: np.random.Generator
    ) -> tuple[list[Sound], np.ndarray]:
        return augment.moved(calls, backgrounds, self.band_, count, rng)

    def fit(self, clips: Clips) -> Self:
        calls, backgrounds = training_calls(clips)[0], clips.training.background
        rng = np.random.default_rng(self.seed)
        self.band_ = measure_band(calls.sounds, backgrounds.sounds, self.seed)
        self._prepare(calls, backgrounds, rng)
        self.copies_, self.mixed_ = augment.copies_per_call(len(calls)), len(backgrounds) > 0
        self.fit_memory(self.remember(calls, backgrounds, backgrounds, rng))
        return self

    def remember(self, calls: Clips, backgrounds: Clips, donors: Clips, rng: np.random.Generator) -> Memory:
        """Embed calls, their copies over the ``donors``, strangers made from them, and some ``backgrounds``."""
        copies, copied = self._copies(calls, donors, self.copies_, rng)
        strangers, imitated = augment.cohort(calls, donors, self.band_, rng)
        silent = backgrounds[np.sort(rng.permutation(len(backgrounds))[:_MOST_BACKGROUNDS])]
        origin = np.concatenate([np.arange(len(calls)), copied, imitated]).astype(int)
        return Memory(
            self.embed([*calls.sounds, *copies, *strangers, *silent.sounds], "Features").astype(np.float16),
            np.repeat([CALL, COPY, STRANGER, BACKGROUND], [len(calls), len(copies), len(strangers), len(silent)]),
            np.concatenate([calls.names[origin], silent.names]),
            np.concatenate([folds(calls.table)[origin], np.full(len(silent), NEVER)]),
            np.concatenate([origin, len(calls) + np.arange(len(silent))]),
        )

    def fit_memory(self, memory: Memory) -> None:
        """Fit everything after the embedding."""
        self.memory_ = memory
        heard, made_up, silent = memory.role <= COPY, memory.role == STRANGER, memory.role == BACKGROUND
        self.classes_, labels = np.unique(memory.animal[heard], return_inverse=True)
        self.scaler_ = Scaler.fit(memory.embeddings[heard])
        scaled = self.scaler_(np.concatenate([memory.embeddings[heard], memory.embeddings[silent]]))
        rows, fold, original = scaled[: len(labels)], memory.fold[heard], memory.role[heard] == CALL
        fitted = exaggerated(rows, memory.source[heard]) if self._exaggerates() else rows
        self.head_, self.penalty_, self.validated_ = fit_head(rows, labels, fold, original, fitted)
        rng, cohort = np.random.default_rng(self.seed), self.scaler_(memory.embeddings[made_up])
        basis = subspace(np.concatenate([rows[:: len(rows) // 5_000 + 1], cohort]), DIMENSIONS, rng)
        self.verifier_ = Verifier.fit(basis, rows, labels, cohort)
        self.gate_ = fit_gate(memory, basis, self._learnt_widths(), rng)
        self.detector_ = None
        if silent.any():
            is_call = (np.arange(len(scaled)) < len(rows)).astype(int)
            fit = ridge(scaled, is_call, 2, [PENALTY], np.ones(len(scaled), bool))[0]
            self.detector_ = Linear(_DETECTOR_SLOPE * fit.weights[:, 1], _DETECTOR_SLOPE * fit.bias[1])

    def predict(self, sounds: Sequence[Sound]) -> Prediction:
        return self.predict_embeddings(self.embed(sounds, "Features" if len(sounds) > 500 else None))

    def predict_embeddings(self, embeddings: np.ndarray) -> Prediction:
        rows = self.scaler_(embeddings)
        detection = None if self.detector_ is None else expit(self.detector_(rows))
        return Prediction(softmax(self.head_(rows)), self.verifier_(rows), detection, embeddings)

    @property
    def calibrated(self) -> bool:
        return self.validated_

    def gate(self, clips: Clips) -> Gate:
        return self.gate_

    def _describe_head(self) -> str:
        chosen = "chosen on held-out training dates or encounters" if self.validated_ else "left at their defaults"
        return (
            f"Class-balanced ridge regression named the animal; its penalty ({self.penalty_:g}) and temperature "
            f"were {chosen}."
        )

    def state(self) -> tuple[dict[str, Any], Arrays]:
        settings = {"band": asdict(self.band_)} | {name: getattr(self, f"{name}_") for name in _SETTINGS}
        parts = {name: part for name in _PARTS if (part := getattr(self, f"{name}_")) is not None}
        return settings, {key: array for name, part in parts.items() for key, array in to_arrays(name, part).items()}

    def restore(self, settings: Mapping[str, Any], arrays: Arrays) -> None:
        self.band_ = Band(**settings["band"])
        for name in _SETTINGS:
            setattr(self, f"{name}_", settings[name])
        for name, kind in _PARTS.items():
            setattr(
                self,
                f"{name}_",
                None if name == "detector" and "detector.bias" not in arrays else from_arrays(name, kind, arrays),
            )


_SETTINGS = ("copies", "mixed", "penalty", "validated")
_PARTS = {"memory": Memory, "scaler": Scaler, "head": Linear, "verifier": Verifier, "detector": Linear}
