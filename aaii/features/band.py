"""Where in frequency and on what time scale a species calls, measured from training clips without their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aaii.audio.read import Samples
from aaii.audio.sounds import Sound
from aaii.features.spectrogram import band_power, noise_floor, warped_bank
from aaii.parallel import each

_CLIPS = 200
_BANDS = 96
_RATES = sorted(base * 2**power for base in (375, 500) for power in range(12))
# Below this, in nepers, nothing in the clips comes and goes more than noise does.
_FAINTEST_CONTRAST = 0.1
# At a time scale of 1, a clip shorter than this has too few quiet frames to show its own noise floor.
_SHORTEST_LOOSE_S = 0.55


@dataclass(frozen=True)
class Band:
    """The analysis that suits a species.

    Attributes
    ----------
    rate, low_hz, high_hz
        The working sample rate, and the band that holds the calls.
    time_scale
        Frames and patches last this many times as long as for a songbird.
    tight
        The calls fill their clips, so a clip's quietest frames are not noise.
    clip_s
        The median length of a clip.
    """

    rate: int
    low_hz: float
    high_hz: float
    time_scale: float
    tight: bool
    clip_s: float


def measure_band(calls: Sequence[Sound], backgrounds: Sequence[Sound], seed: int) -> Band:
    """Find the frequencies at which calls come and go more than backgrounds do, or failing those white noise."""
    rng = np.random.default_rng(seed)
    rate = min(sound.rate for sound in calls)  # a band that some recorders lack would name the recorder
    heard, quiet = (
        list(each(lambda sound: sound.mono(rate), [sounds[at] for at in rng.permutation(len(sounds))[:_CLIPS]]))
        for sounds in (calls, backgrounds)
    )
    clip_s = float(np.median([len(samples) for samples in heard])) / rate
    size = max(32, 2 ** int(np.log2(rate * min(clip_s / 6, 0.09) + 1)))
    bank = warped_bank(rate, size, _BANDS, rate / size, 0.49 * rate, 8 * rate / size)
    hertz = np.fft.rfftfreq(size, 1 / rate) @ bank

    def profile(samples: Samples) -> np.ndarray:
        power = band_power(samples - samples.mean(), size, size // 2, bank)
        power = power[1:-1] if len(power) > 4 else power
        power += 1e-7 * power.mean(axis=0).max() + 1e-30  # what a codec leaves in empty bands is not a call
        return np.stack([power.mean(axis=0), noise_floor(power, 0.2)])

    noise = [rng.standard_normal(len(samples), np.float32) for samples in heard[:40]]
    (mean, floor), (quiet_mean, quiet_floor) = (
        np.stack(list(each(profile, clips)), axis=1).astype(float) for clips in (heard, quiet or noise)
    )
    contrast = np.log(mean / floor).mean(axis=0) - np.log(quiet_mean / quiet_floor).mean(axis=0)
    steady = contrast.max() < _FAINTEST_CONTRAST
    energy = mean if steady else np.maximum(mean - floor * np.median(quiet_mean / quiet_floor, axis=0), 1e-6 * mean)
    energy = (energy / energy.max(axis=1, keepdims=True)).mean(axis=0)
    weight = energy**0.5 if steady else np.maximum(contrast - 0.1 * contrast.max(), 0) * energy**0.25
    weight *= energy > 3e-4 * energy[weight > 0.3 * weight.max()].max()
    low, high = hertz[np.searchsorted(weight.cumsum() / weight.sum(), [0.01, 0.99])] * [0.8, 1.15]
    centre = float(np.exp(np.average(np.log(hertz), weights=weight * energy**0.25)))
    working = min([rate, *(step for step in _RATES if step >= 2.1 * high)])
    # Above the songbirds, calls shrink in time as they rise. Below them, they slow less than they fall.
    scale = float(np.round(max(1, 2_500 / centre) ** 0.5 * min(1, 8_000 / centre), 3))
    inside = (hertz >= low) & (hertz <= high)
    total, lowest, outside = (np.median(levels[:, inside].sum(axis=1)) for levels in (mean, floor, quiet_floor))
    lifted = bool(quiet) and lowest > 10 * outside and lowest > 0.12 * total  # the floor is the call itself
    tight = bool(steady or lifted or clip_s < _SHORTEST_LOOSE_S * scale)
    return Band(
        working, round(float(min(low, 0.3 * working))), round(float(min(high, 0.47 * working))), scale, tight, clip_s
    )
