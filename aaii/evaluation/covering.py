"""Probes that cover part of a clip with its own steady noise: all of it, the call, or all but the call."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from aaii.audio.read import Samples
from aaii.data.clips import Clips
from aaii.evaluation.resynthesis import Resynthesised
from aaii.features.band import Band
from aaii.features.separation import OVERLAP, Separation
from aaii.parallel import each

# Noise alone reaches this multiple of its mean in about one smoothed cell in two thousand.
_SOUNDING = 5.0
_CALLS_AN_ANIMAL, _MOST_ANIMALS = 12, 40
# A frequency is the species' if three animals in four use it, at least a tenth as much as the frequency most used.
_FEW_ANIMALS, _LEAST_USE = 0.25, 0.1
# The band is widened by this ratio at each end, for the animals whose voices are highest and lowest.
_BAND_MARGIN = 1.15
# A call's core lasts from when this share of its sounding cells has passed until this share is left. Its faint start
# and its echo go on for as long as the band's mean power, over a few frames, is this multiple of the noise.
_EDGE_SHARE, _FAINT, _FEW_FRAMES = 0.01, 1.15, 4 * OVERLAP + 1
# A soft first note may stand apart from the rest, so the core is first lengthened by this share at each end.
_TIME_MARGIN = 0.15


class Box(NamedTuple):
    """A part of a spectrogram: seconds from the start of the clip, and hertz."""

    start: float
    end: float
    low_hz: float
    high_hz: float

    def cells(self, clip: Separation) -> np.ndarray:
        """Which cells of the clip lie inside."""
        frames = (clip.seconds >= self.start) & (clip.seconds < self.end)
        return np.outer(frames, (clip.hertz >= self.low_hz) & (clip.hertz < self.high_hz))


def sounding(clip: Separation) -> np.ndarray:
    """Which cells hold more than steady noise."""
    return clip.smoothed > _SOUNDING * clip.noise


def shared_band(calls: Clips, band: Band, rng: np.random.Generator) -> tuple[float, float]:
    """The frequencies that most animals' calls use. A neighbour is heard with one animal only, and so is left out."""

    def use(rows: np.ndarray) -> np.ndarray:
        clips = (Separation.at_working_rate(calls.sounds[at], band) for at in rows)
        counts = np.sum([sounding(clip)[:, clip.in_band].sum(axis=0) for clip in clips], axis=0)
        return ndimage.uniform_filter1d(counts / max(1, counts.sum()), 3)

    first = Separation.at_working_rate(calls.sounds[0], band)
    animals = [rows for _, rows in sorted(calls.table.groupby("individual").indices.items())]
    samples = [rng.permutation(animals[at])[:_CALLS_AN_ANIMAL] for at in rng.permutation(len(animals))[:_MOST_ANIMALS]]
    common = np.quantile(list(each(use, samples)), _FEW_ANIMALS, axis=0)
    used = first.hertz[first.in_band][common >= _LEAST_USE * common.max()]
    return float(used[0] / _BAND_MARGIN), float(used[-1] * _BAND_MARGIN)


def call_box(clip: Separation, hertz: tuple[float, float]) -> Box:
    """Where the call is: the species' band, for as long as something sounds in it. If nothing does, the whole clip."""
    whole = Box(0.0, (clip.length + 1) / clip.rate, *hertz)
    bins = whole.cells(clip)[0]
    passed = sounding(clip)[:, bins].sum(axis=1).cumsum()
    if not passed[-1]:
        return whole
    first, last = np.searchsorted(passed, [_EDGE_SHARE * passed[-1], (1 - _EDGE_SHARE) * passed[-1]])
    margin = _TIME_MARGIN * (last - first)
    level = (clip.power[:, bins] / clip.noise[bins]).mean(axis=1, dtype=float)
    quiet = np.flatnonzero(ndimage.uniform_filter1d(level, _FEW_FRAMES) < _FAINT)
    return whole._replace(
        start=float(clip.seconds[quiet[quiet < first - margin]].max(initial=0)),
        end=float(clip.seconds[quiet[quiet > last + margin]].min(initial=whole.end)),
    )


def _covered(clip: Separation, cells: np.ndarray) -> Samples:
    # Digital silence, and anything else far below the floor, is not made louder by being covered.
    faint = np.minimum(1, _SOUNDING * clip.smoothed / clip.noise)
    return clip.samples(np.where(cells, np.sqrt(faint) * clip.steady_noise, clip.spectra))


@dataclass(frozen=True, eq=False)
class OwnNoise(Resynthesised):
    """Fresh steady noise with the spectrum of a clip's own floor, and nothing else."""

    def changed(self, clip: Separation) -> Samples:
        return clip.samples(clip.steady_noise)


@dataclass(frozen=True, eq=False)
class CallAlone(Resynthesised):
    """A clip with every sound outside its call covered."""

    hertz: tuple[float, float]

    def changed(self, clip: Separation) -> Samples:
        return _covered(clip, ~call_box(clip, self.hertz).cells(clip))


@dataclass(frozen=True, eq=False)
class CallCovered(Resynthesised):
    """A clip with its call covered."""

    hertz: tuple[float, float]

    def changed(self, clip: Separation) -> Samples:
        return _covered(clip, call_box(clip, self.hertz).cells(clip))


@dataclass(frozen=True, eq=False)
class PartCovered(Resynthesised):
    """A clip with one box covered."""

    box: Box

    def changed(self, clip: Separation) -> Samples:
        return _covered(clip, self.box.cells(clip))
