"""The features of Stowell and others (2019, section 2.4): mel spectra or learnt projections, summarised over time.

Two identities make them fast. The Fourier transform is linear, so a mix is the sum of two spectra that are computed
once for a whole block of mixes. The projection is linear, so its mean and standard deviation follow from the lagged
products of the bands, without projecting any frame but the first and last few.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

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
        return reduce_noise(np.hstack([magnitude[:, bins] @ filters for bins, filters in _bank_in_blocks()]))


@cache
def _bank_in_blocks() -> list[tuple[slice, np.ndarray]]:
    """The mel filters in three groups, each with only the bins that it covers: the rest of the bank is zeros."""
    groups = np.split(mel_bank(RATE, FRAME, BANDS, LOWEST_HZ, RATE / 2), [24, 32], axis=1)
    spans = [slice(*np.flatnonzero(group.any(axis=1))[[0, -1]] + [0, 1]) for group in groups]
    return [(bins, group[bins].copy()) for bins, group in zip(spans, groups, strict=True)]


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
    """Learnt features: ``patch @ weights - offset``."""

    weights: np.ndarray
    offset: np.ndarray

    @classmethod
    def learn(cls, sounds: Sequence[Sound], seed: int) -> "Projection":
        from aaii.features.skmeans import SphericalKMeans

        chosen = np.random.default_rng(seed).permutation(len(sounds))[:_LEARNING_CLIPS]

        def sample(at: int) -> np.ndarray:
            rows = patches(mel_spectrogram(sounds[at]), PATCH_FRAMES)
            return rows[np.random.default_rng([seed, at]).permutation(len(rows))[: _LEARNING_PATCHES // len(chosen)]]

        learnt = SphericalKMeans(CENTROIDS, random_state=seed).fit(np.concatenate(list(each(sample, list(chosen)))))
        weights = learnt.whitener_ @ learnt.cluster_centers_.T
        return cls(weights, learnt.mean_ @ weights)

    @cached_property
    def _quadratic(self) -> np.ndarray:
        """Takes the products of each band with each band 0 to 3 frames later to each feature's sum of squares."""
        taps = self.weights.reshape(PATCH_FRAMES, BANDS, -1)
        lags = [
            (2 if lag else 1) * np.einsum("fik,fjk->ijk", taps[: PATCH_FRAMES - lag], taps[lag:])
            for lag in range(PATCH_FRAMES)
        ]
        return np.stack(lags, axis=1).reshape(-1, taps.shape[2])

    def summarise(self, mels: Iterable[np.ndarray]) -> np.ndarray:
        """The mean and standard deviation of each feature over all the patches of each spectrogram.

        The sums run over the spectrogram padded with zeros, where every frame pairs with every lag alike, and the
        patches that overhang either end are then taken off again.
        """
        edge, parts = PATCH_FRAMES - 1, []
        for mel in mels:
            centre, length = mel.mean(axis=0), max(len(mel), PATCH_FRAMES)
            padded = np.zeros((length + 2 * edge, BANDS), np.float32)
            padded[edge : edge + length] = -centre  # centred, so that the variance is not a difference of large sums
            padded[edge : edge + len(mel)] += mel
            runs, inside = patches(padded, PATCH_FRAMES), padded[edge:-edge]
            overhang = np.concatenate([runs[:edge], runs[-edge:]])
            parts.append(((inside.T @ runs[edge:]).ravel(), overhang, centre, inside.sum(axis=0), length - edge))
        products, overhangs, centres, sums, counts = map(np.stack, zip(*parts, strict=True))
        ends = (overhangs.reshape(-1, len(self.weights)) @ self.weights).reshape(len(parts), 2 * edge, -1)
        steady = self.weights.reshape(PATCH_FRAMES, BANDS, -1).sum(axis=0)
        mean = (sums @ steady - ends.sum(axis=1)) / counts[:, None]
        variance = (products @ self._quadratic - (ends * ends).sum(axis=1)) / counts[:, None] - mean**2
        deviation = np.sqrt(np.maximum(variance, 0)) * (counts[:, None] > 1)
        return np.hstack([mean + centres @ steady - self.offset, deviation], dtype=np.float32)


def summaries(sounds: Sequence[Sound], projection: Projection | None) -> np.ndarray:
    """For each sound the mean and deviation over time of its learnt features, or of its bands without a projection."""

    def summarise(block: Sequence[Sound]) -> np.ndarray:
        mels = map(_Spectra().mel, block)
        if projection is None:
            return np.stack([np.concatenate([mel.mean(axis=0), mel.std(axis=0)]) for mel in mels])
        return projection.summarise(mels)

    return stack(summarise, sounds, min(_BLOCK, len(sounds) // 8 + 1), "Features")
