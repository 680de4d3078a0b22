"""The features of the ``robust`` recipe: how well, and how often, a clip matches each of many learnt patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len

from aaii.audio.read import Samples
from aaii.audio.sounds import Sound
from aaii.features.band import Band
from aaii.features.spectrogram import band_power, noise_floor, patches, unit, warped_bank
from aaii.parallel import each, stack

FRAME_S, TIGHT_HOP_S, LOOSE_HOP_S = 512 / 24_000, 128 / 24_000, 192 / 24_000
_LEARNING_PATCHES = 14_000
_MATCH_THRESHOLD = np.float32(0.15)
_ECHO_LAG, _ECHO_FADE, _LEAST_KEPT = 2, 0.85, 0.05
_FEWEST_PATCHES = 5
_PATCHES_AT_ONCE = 2_048


@dataclass(frozen=True)
class View:
    """One way to look at a clip: patches of ``frames`` by ``bands``, every ``stride`` frames.

    ``compression`` is ``floor`` (log power over each band's own noise floor, which removes steady noise and the
    microphone's colour), ``log`` (log power over the clip's mean, for calls that leave no quiet frames) or ``shape``
    (the same less each band's mean, which removes the colour).
    """

    compression: str
    bands: int
    frames: int
    stride: int
    components: int = 128
    centroids: int = 768
    damping: float = 3.0


LOOSE_VIEWS = {
    "syllables": View("floor", 32, 19, 2),
    "notes": View("floor", 48, 6, 2, 96, 512),
    "tones": View("floor", 96, 2, 2, 64, 512),
}
TIGHT_VIEWS = {
    "notes": View("log", 48, 8, 2, 192, damping=0.1),
    "shapes": View("shape", 48, 8, 2, 192, damping=0.1),
    "syllables": View("log", 40, 20, 2, 128, 512, 1.0),
    "tones": View("log", 128, 2, 1, 128, 512, 0.1),
}


def frame_and_hop(band: Band) -> tuple[int, int]:
    """In samples at the working rate."""
    samples = band.time_scale * band.rate
    return 2 * next_fast_len(max(8, round(FRAME_S * samples / 2)), real=True), max(
        2, round((TIGHT_HOP_S if band.tight else LOOSE_HOP_S) * samples)
    )


def power(samples: Samples, band: Band, bands: int) -> np.ndarray:
    """The power spectrogram of the calls' band."""
    size, hop = frame_and_hop(band)
    return band_power(
        samples, size, hop, warped_bank(band.rate, size, bands, band.low_hz, band.high_hz, 700 / band.time_scale)
    )


def _echo(levels: np.ndarray) -> np.ndarray:
    """What a reverberant place would leave of earlier frames: a fading mean of the 32 that end two frames ago."""
    echo = np.zeros_like(levels)
    echo[_ECHO_LAG:] = (1 - _ECHO_FADE) * levels[:-_ECHO_LAG]
    for reach in (1, 2, 4, 8, 16):
        echo[reach:] += _ECHO_FADE**reach * echo[:-reach]
    return echo


def compress(levels: np.ndarray, view: View) -> None:
    """Turn power into what a view takes its patches from, in place. The result does not depend on the gain.

    The tails of sounds are subtracted first, since they belong to the place more than to the voice.
    """
    floor = 2 * noise_floor(levels, 0.2) if view.compression == "floor" else None
    np.maximum(levels - _echo(levels), _LEAST_KEPT * levels, out=levels)
    mean = levels.mean() + np.float32(1e-30)
    levels /= 2e-3 * mean if floor is None else floor + 1e-6 * mean
    np.log1p(levels, out=levels)
    if view.compression == "shape":
        levels -= levels.mean(axis=0)


def compressed(samples: Samples, band: Band, view: View) -> np.ndarray:
    """A clip's compressed spectrogram, padded if it is too short for a few patches."""
    levels = power(samples, band, view.bands)
    compress(levels, view)
    short = view.frames + (_FEWEST_PATCHES - 1) * view.stride - len(levels)
    return np.pad(levels, ((short // 2, short - short // 2), (0, 0))) if short > 0 else levels


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = rows @ np.full(rows.shape[1], 1 / rows.shape[1], np.float32)
    return mean, np.maximum(np.vecdot(rows, rows) / rows.shape[1] - mean * mean, 0)


@dataclass(frozen=True)
class Codebook:
    """Learnt patches of one view. The ``whitener`` also removes each patch's own mean."""

    offset: np.ndarray
    whitener: np.ndarray
    centres: np.ndarray

    @classmethod
    def learn(cls, sounds: Sequence[Sound], band: Band, view: View, seed: int) -> "Codebook":
        from aaii.features.skmeans import SphericalKMeans

        def sample(at: int) -> np.ndarray:
            rows = patches(compressed(sounds[at].mono(band.rate), band, view), view.frames, view.stride)
            mean, variance = _moments(rows)
            weights = variance.astype(float) ** 0.7 + 1e-9  # spend the centroids on calls, not on the gaps between
            drawn = np.random.default_rng([seed, at]).choice(
                len(rows), _LEARNING_PATCHES // len(sounds) + 1, p=weights / weights.sum()
            )
            return (rows[drawn] - mean[drawn, None]) / np.sqrt(variance[drawn, None] + 0.1)

        learnt = SphericalKMeans(
            view.centroids, n_components=view.components, damping=view.damping, max_iter=6, random_state=seed
        )
        learnt.fit(np.concatenate(list(each(sample, range(len(sounds))))))
        whitener = np.ascontiguousarray(learnt.whitener_ - learnt.whitener_.mean(axis=0))
        return cls(learnt.mean_ @ learnt.whitener_, whitener, np.ascontiguousarray(learnt.cluster_centers_.T))

    def matches(self, levels: np.ndarray, view: View) -> np.ndarray:
        """How well each patch of a compressed spectrogram matches each centroid, shape (patches, centroids)."""
        rows = patches(levels, view.frames, view.stride)
        white = rows @ self.whitener
        white /= np.sqrt(_moments(rows)[1] + 0.1)[:, None]
        white -= self.offset
        white /= np.sqrt(np.vecdot(white, white) + 10)[:, None]
        return white @ self.centres


def totals(matches: np.ndarray) -> np.ndarray:
    """The summed squared excess and the maximum over the second-last axis. ``matches`` is used up."""
    best = matches.max(axis=-2)
    matches -= _MATCH_THRESHOLD
    np.maximum(matches, 0, out=matches)
    return np.stack([np.einsum("...ij,...ij->...j", matches, matches), best])


def pool(blocks: np.ndarray) -> np.ndarray:
    """The embedding of a stretch from the :func:`totals` of its blocks, which lie along the second-last axis."""
    best = blocks[1].max(axis=-2)
    return np.concatenate(
        [unit(np.sqrt(blocks[0].sum(axis=-2))), unit(best - best.mean(axis=-1, keepdims=True))], axis=-1
    )


@dataclass(frozen=True)
class Encoder:
    """A band, and a codebook for each view in use."""

    band: Band
    views: dict[str, View]
    codebooks: dict[str, Codebook]

    @classmethod
    def learn(cls, sounds: Sequence[Sound], band: Band, views: dict[str, View], seed: int) -> "Encoder":
        return cls(band, views, {name: Codebook.learn(sounds, band, view, seed) for name, view in views.items()})

    def keeping(self, names: Sequence[str]) -> "Encoder":
        return Encoder(
            self.band, {name: self.views[name] for name in names}, {name: self.codebooks[name] for name in names}
        )

    def embed(self, sounds: Sequence[Sound], label: str | None = None) -> np.ndarray:
        """A row for each sound: two poolings of each view, side by side."""
        return stack(
            lambda block: np.stack([self._embed(sound.mono(self.band.rate)) for sound in block]), sounds, 16, label
        )

    def _embed(self, samples: Samples) -> np.ndarray:
        parts = []
        for name, view in self.views.items():
            levels, step = compressed(samples, self.band, view), _PATCHES_AT_ONCE * view.stride
            pieces = (
                levels[at : at + step + view.frames - view.stride]
                for at in range(0, len(levels) - view.frames + 1, step)
            )
            parts.append(
                pool(np.stack([totals(self.codebooks[name].matches(piece, view)) for piece in pieces], axis=1))
            )
        return np.concatenate(parts)
