"""A space in which calls lie close if the voice is the same, learnt without any names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aaii.audio.sounds import Sound
from aaii.data.clips import Clips
from aaii.features.band import measure_band
from aaii.features.voice import Encoder
from aaii.recipes.robust import augment
from aaii.recipes.robust.ridge import Scaler
from aaii.recipes.robust.verifier import subspace
from aaii.recipes.robust.views import default_views, learn_encoder

_DIMENSIONS = 200
_SHRINKAGE = 0.3


@dataclass(frozen=True)
class VoiceSpace:
    """``robust`` embeddings, whitened by how they change when a call is moved to another place."""

    encoder: Encoder
    scaler: Scaler
    projection: np.ndarray

    @classmethod
    def learn(cls, calls: Clips, backgrounds: Clips, seed: int) -> "VoiceSpace":
        rng = np.random.default_rng(seed)
        calls, backgrounds = calls.assign(individual=""), backgrounds.assign(individual="")
        band = measure_band(calls.sounds, backgrounds.sounds, seed)
        encoder = learn_encoder(calls, backgrounds, band, default_views(band), rng)
        copies, origin = augment.moved(calls, backgrounds, band, -(-augment.copies_per_call(len(calls)) // 2), rng)
        rows = encoder.embed([*calls.sounds, *copies], "Learning")
        scaler = Scaler.fit(rows[: len(calls)])
        rows = scaler(rows)
        basis = subspace(rows[: len(calls)], _DIMENSIONS, rng)
        heard, changes = rows[: len(calls)] @ basis, (rows[len(calls) :] - rows[origin]) @ basis
        noise = changes.T @ changes / len(changes)
        noise += (_SHRINKAGE * noise.trace() / len(noise) + 1e-9) * np.eye(len(noise), dtype=np.float32)
        whitener = np.linalg.inv(np.linalg.cholesky(noise)).T
        axes = np.linalg.eigh(whitener.T @ heard.T @ heard @ whitener)[1][:, ::-1]
        return cls(encoder, scaler, basis @ whitener @ axes)

    def __call__(self, sounds: Sequence[Sound]) -> np.ndarray:
        """A row for each sound, the most telling dimension first."""
        return self.scaler(self.encoder.embed(sounds)) @ self.projection
