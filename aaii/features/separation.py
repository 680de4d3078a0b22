"""Tell a call from the steady noise under it, cell by cell of a spectrogram, so that either can be changed alone."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from aaii.audio.read import Samples
from aaii.audio.sounds import Sound
from aaii.features.band import Band
from aaii.features.spectrogram import noise_floor, stft, window
from aaii.features.voice import FRAME_S

OVERLAP = 4
_FLOOR_QUANTILE = 0.2
# The power of steady noise in a cell is exponentially distributed, so its quantile is this share of its mean.
_QUANTILE_OF_MEAN = -np.log1p(-_FLOOR_QUANTILE)
_QUIET_SHARE = 0.25
# A median over this many bins takes out what a tone or its echo leaves in the floor.
_FLOOR_BINS = 9
# Noise alone seldom reaches this multiple of its mean once a few cells are averaged.
_NOISE_CEILING = 2.0
# The call is loud in a bin whose mean power is this multiple of the floor, but never in the faintest tenth of the bins.
_LOUD_BIN, _FEWEST_FREE = 2.5, 0.1


@dataclass(frozen=True)
class Separation:
    """One channel of a clip as complex spectra of shape (frames, bins), which overlap by three quarters."""

    spectra: np.ndarray
    length: int
    rate: int
    band: Band

    @classmethod
    def of(cls, samples: Samples, rate: int, band: Band) -> "Separation":
        hop = fft.next_fast_len(max(4, round(FRAME_S * band.time_scale * rate / OVERLAP)), real=True)
        return cls(stft(samples, window(OVERLAP * hop, 0.5), hop), len(samples), rate, band)

    @classmethod
    def at_working_rate(cls, sound: Sound, band: Band) -> "Separation":
        """All channels as one, on bins that are the same for every sound."""
        return cls.of(sound.mono(band.rate), band.rate, band)

    @property
    def size(self) -> int:
        """The samples in a frame."""
        return 2 * (self.spectra.shape[1] - 1)

    @property
    def hop(self) -> int:
        return self.size // OVERLAP

    @cached_property
    def hertz(self) -> np.ndarray:
        return fft.rfftfreq(self.size, 1 / self.rate)

    @property
    def seconds(self) -> np.ndarray:
        """The middle of each frame."""
        return np.arange(len(self.spectra)) * self.hop / self.rate

    @cached_property
    def in_band(self) -> slice:
        """The bins of the species' band, and at least one."""
        first, last = np.searchsorted(self.hertz[:-1], [self.band.low_hz, self.band.high_hz])
        return slice(first, last + 1)

    @cached_property
    def power(self) -> np.ndarray:
        return np.square(np.abs(self.spectra))

    @cached_property
    def noise(self) -> np.ndarray:
        """The mean power of the steady noise in each bin, from the frames in which the band is quietest.

        A quantile of each bin alone would rise wherever the call dwells, and so carry the voice.
        """
        edge = OVERLAP // 2  # these frames overhang the clip
        power = self.power[edge:-edge] if len(self.power) > 4 * edge else self.power
        least = np.float32(1e-12) * power.mean() + np.float32(1e-30)
        inside = power[:, self.in_band]
        rough = noise_floor(inside, _FLOOR_QUANTILE) / np.float32(_QUANTILE_OF_MEAN) + least
        activity = ndimage.uniform_filter1d((inside / rough).mean(axis=1), 2 * OVERLAP + 1)
        sounding = np.flatnonzero(inside.any(axis=1))
        if not len(sounding):
            return np.full(power.shape[1], least)
        quiet = sounding[np.argsort(activity[sounding])[: int(np.ceil(_QUIET_SHARE * len(sounding)))]]
        return ndimage.median_filter(power[quiet].mean(axis=0), _FLOOR_BINS) + least

    @cached_property
    def smoothed(self) -> np.ndarray:
        """The power, averaged with that of the frames and bins on either side."""
        return _blurred(_blurred(self.power).T).T

    @cached_property
    def call_share(self) -> np.ndarray:
        """The share of each cell's power that is not steady noise."""
        ceiling = _NOISE_CEILING * self.noise
        return 1 - ceiling / np.maximum(self.smoothed, ceiling)

    @cached_property
    def noise_without_echo(self) -> np.ndarray:
        """The noise, but where the call is loud no higher than a line between the nearest bins in which it is not.

        A loud call's echo fills even the quietest frames, and would put the voice's own spectrum into the floor.
        """
        rise = ndimage.maximum_filter1d(self.power.mean(axis=0) / self.noise, _FLOOR_BINS)
        free = rise <= max(_LOUD_BIN, np.quantile(rise, _FEWEST_FREE))
        octaves = np.log2(self.hertz + self.hertz[1])
        line = np.exp(np.interp(octaves, octaves[free], np.log(self.noise[free])))
        return np.minimum(self.noise, line.astype(np.float32))

    @cached_property
    def white_noise(self) -> np.ndarray:
        """The spectra of white noise as long as the clip, with a mean power of one in each cell.

        The clip's own sound seeds it, so that each clip has its own, and the same in every probe.
        """
        taper, rng = window(self.size, 0.5), np.random.default_rng(zlib.crc32(self.spectra[len(self.spectra) // 2]))
        samples = rng.standard_normal(len(self.spectra) * self.hop + self.size, np.float32)
        return stft(samples, taper / np.linalg.norm(taper), self.hop)[OVERLAP // 2 :][: len(self.spectra)]

    @cached_property
    def steady_noise(self) -> np.ndarray:
        """The spectra of fresh noise with this clip's own floor."""
        return self.white_noise * np.sqrt(self.noise_without_echo)

    @cached_property
    def call_and_rest(self) -> tuple[Samples, Samples]:
        """The call and the noise as two sounds. Fresh noise fills the hole that lifting the call out leaves."""
        share = self.call_share
        rest = (1 - share) * self.spectra + np.sqrt(share * (2 - share)) * self.steady_noise
        return self.samples(share * self.spectra), self.samples(rest)

    def samples(self, spectra: np.ndarray) -> Samples:
        """The sound that has these ``spectra``, or as nearly as any can, by weighted overlap and add."""
        taper, count = window(self.size, 0.5), len(spectra)
        pieces = (fft.irfft(spectra, self.size) * taper).reshape(count, OVERLAP, self.hop)
        total, weight = np.zeros((2, count + OVERLAP - 1, self.hop), np.float32)
        for quarter, part in enumerate(taper.reshape(OVERLAP, self.hop)):
            total[quarter : quarter + count] += pieces[:, quarter]
            weight[quarter : quarter + count] += part**2
        inside = slice(self.size // 2, self.size // 2 + self.length)
        return total.ravel()[inside] / weight.ravel()[inside]


def _blurred(values: np.ndarray) -> np.ndarray:
    """Each row averaged with its neighbours, which count a quarter each."""
    blurred = 2 * values
    blurred[1:] += values[:-1]
    blurred[:-1] += values[1:]
    blurred[[0, -1]] += values[[0, -1]]
    return blurred / 4
