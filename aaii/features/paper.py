"""The features of Stowell and others (2019, section 2.4): mel spectra or learnt projections, summarised over time.

Two identities make them fast. The Fourier transform is linear, so a mix is the sum of two spectra that are computed
once for a whole block of mixes. The projection is linear, so its mean and standard deviation follow from the mean and
covariance of the patches.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aaii.audio.sounds import Mix, Sound
from aaii.features.spectrogram import mel_bank, patches, stft, window
from aaii.parallel import each, stack

RATE, FRAME, HOP, BANDS, LOWEST_HZ = 44_100, 1024, 512, 40, 500.0
PATCH_FRAMES, CENTROIDS = 4, 500
_LEARNING_PATCHES, _LEARNING_CLIPS = 50_000, 1_000
_BLOCK = 512
_SPECTRA_BYTES = 120_000_000


class _Spectra:
    """Mel spectrograms of a run of sounds, which remembers the spectra of those lately mixed."""

    def __init__(self) -> None:
        self._recent: dict[Sound, tuple[np.ndarray, int]] = {}
        self._bytes = 0

    def _spectrum(self, sound: Sound) -> tuple[np.ndarray, int]:
        """The spectra of every frame that touches the sound, and how many frames it has on its own."""
        found = self._recent.pop(sound, None)
        if found is None:
            samples = sound.mono(RATE)
            found = stft(samples, window(FRAME, 0.54), HOP, extra=1), 1 + len(samples) // HOP
            self._bytes += found[0].nbytes
            while self._bytes > _SPECTRA_BYTES and self._recent:
                self._bytes -= self._recent.pop(next(iter(self._recent)))[0].nbytes
        self._recent[sound] = found
        return found

    def mel(self, sound: Sound) -> np.ndarray:
        if isinstance(sound, Mix) and not sound.with_sox:
            pair = self._spectrum(sound.source), self._spectrum(sound.background)
            (shorter, _), (longer, count) = sorted(pair, key=lambda spectrum: spectrum[1])
            shared = min(len(shorter), count)
            magnitude = np.empty((count, FRAME // 2 + 1), np.float32)
            np.abs(longer[:shared] + shorter[:shared], out=magnitude[:shared])
            np.abs(longer[shared:count], out=magnitude[shared:])
        else:
            spectrum, count = self._spectrum(sound)
            magnitude = np.abs(spectrum[:count])
        return reduce_noise(magnitude @ mel_bank(RATE, FRAME, BANDS, LOWEST_HZ, RATE / 2))


def reduce_noise(mel: np.ndarray) -> np.ndarray:
    """Scale to unit RMS, subtract each band's median and drop what is left below zero."""
    ordered = mel.T.copy()
    ordered.sort()
    median = (ordered[:, (len(mel) - 1) // 2] + ordered[:, len(mel) // 2]) / 2
    return np.maximum(mel - median, 0) / (np.sqrt(np.vdot(mel, mel) / mel.size) + np.float32(1e-20))


def mel_spectrogram(sound: Sound) -> np.ndarray:
    """The noise-reduced mel magnitudes of a sound, shape (frames, 40)."""
    return _Spectra().mel(sound)


@dataclass(frozen=True)
class Projection:
    """Learnt features: ``(patch - mean) @ whitener @ centres``."""

    mean: np.ndarray
    whitener: np.ndarray
    centres: np.ndarray

    @classmethod
    def learn(cls, sounds: Sequence[Sound], seed: int) -> "Projection":
        from aaii.features.skmeans import SphericalKMeans

        chosen = np.random.default_rng(seed).permutation(len(sounds))[:_LEARNING_CLIPS]

        def sample(at: int) -> np.ndarray:
            rows = patches(mel_spectrogram(sounds[at]), PATCH_FRAMES)
            return rows[np.random.default_rng([seed, at]).permutation(len(rows))[: _LEARNING_PATCHES // len(chosen)]]

        learnt = SphericalKMeans(CENTROIDS, random_state=seed).fit(np.concatenate(list(each(sample, list(chosen)))))
        return cls(learnt.mean_, learnt.whitener_, np.ascontiguousarray(learnt.cluster_centers_.T))


def summaries(sounds: Sequence[Sound], projection: Projection | None) -> np.ndarray:
    """For each sound the mean and deviation over time of its learnt features, or of its bands without a projection."""
    weights = None if projection is None else projection.whitener @ projection.centres

    def summarise(block: Sequence[Sound]) -> np.ndarray:
        spectra, rows = _Spectra(), []
        for sound in block:
            mel = spectra.mel(sound)
            if projection is None:
                rows.append(np.concatenate([mel.mean(axis=0), mel.std(axis=0)]))
                continue
            runs = patches(mel, PATCH_FRAMES)
            mean = runs.mean(axis=0)
            runs -= mean
            covariance = projection.whitener.T @ (runs.T @ runs) @ projection.whitener
            variance = np.einsum("ij,ij->j", covariance @ projection.centres, projection.centres) / len(runs)
            rows.append(np.concatenate([(mean - projection.mean) @ weights, np.sqrt(np.maximum(variance, 0))]))
        return np.stack(rows)

    return stack(summarise, sounds, min(_BLOCK, len(sounds) // 8 + 1), "Features")
