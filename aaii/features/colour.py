"""What the path to the microphone may have done to an animal's calls: their spectral colour, echo and loudness.

These are measured so as to hear as little of the voice as can be. Where and for how long an animal sings at a frequency
is its voice; how loud it arrives there, when it does, may be a filter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from aaii.features.separation import OVERLAP, Separation

# A cell stands clear of the noise at this multiple of its mean power.
_CLEAR = 6.0
# Where calls fill their clips, about half of what passes for the noise is taken to be the call.
_NOISE_IF_TIGHT = 0.5
# Below this share of a frame's loudest cell lies the window's own leakage.
_LEAKAGE = 1e-4
# A note lasts while the call's power is within 25 dB of its greatest. A voice fades each in and out, so only the
# middle of a note is measured.
_NOTE_RANGE, _NOTE_MIDDLE = 10**-2.5, 0.6
# A ridge is a few bins wide, so it is sure to be heard at this multiple of one bin's noise.
_AUDIBLE_RIDGE = 40.0
# A frequency is an animal's own if it is heard in this share of all its calls, and in this share of those that are
# loud enough. The rest are neighbours, or the far ends of the animal's range.
_OF_ALL_CALLS, _OF_LOUD_CALLS = 0.25, 0.75
_POLISHES, _FEWEST_SLOPES, _FEWEST_CALLS = 3, 8, 3

# The recent past is a fading mean of the frames that no longer overlap this one by much.
_ECHO_LAG, _ECHO_FADE = OVERLAP - 1, 0.5
# Where a sound has just stopped, only its echo is left. A low quantile finds those cells. An echo's power fluctuates
# as noise does, which puts that quantile at about a third of its mean.
_ECHO_QUANTILE, _QUANTILE_OF_ECHO = 0.15, 1 / 3
_LOUD_PAST, _FEWEST_CELLS, _MOST_ECHO = 0.05, 10, 0.7


@dataclass(frozen=True)
class CallPath:
    """What one call says of its path. Levels are in dB for each bin of the band, NaN where nothing is heard.

    ``loudness`` is how far the loudest frame stands above the noise, in dB.
    """

    levels: np.ndarray
    audible: np.ndarray
    echo: float
    loudness: float

    @classmethod
    def of(cls, call: Separation) -> "CallPath":
        noise = call.noise[call.in_band] * (_NOISE_IF_TIGHT if call.band.tight else 1)
        levels = _ridge_levels(call.smoothed[:, call.in_band], noise)
        loudness = 10 * np.log10(1 + call.smoothed[:, call.in_band].sum(axis=1, dtype=float).max() / noise.sum())
        return cls(levels, 10 * np.log10(_AUDIBLE_RIDGE * noise), _echo(call), float(loudness))


def _middles_of_notes(power: np.ndarray) -> np.ndarray:
    middle = np.zeros(len(power), bool)
    for (note,) in ndimage.find_objects(ndimage.label(power > _NOTE_RANGE * power.max())[0]):
        cut = int((note.stop - note.start) * (1 - _NOTE_MIDDLE) / 2 + 0.5)
        middle[note.start + cut : note.stop - cut] = True
    return middle


def _ridge_levels(power: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """For each bin, the greatest energy of any spectral ridge whose crest passes through it.

    A ridge runs from one dip across frequency to the next. Its whole energy counts, because a quick sweep spreads the
    same energy over more bins than a slow one.
    """
    power = power[_middles_of_notes((power * (power > _CLEAR * noise)).sum(axis=1))]
    if not len(power):
        return np.full(len(noise), np.nan)
    begins = np.zeros(power.shape, bool)
    begins[:, 0] = True
    begins[:, 1:-1] = (power[:, 1:-1] < power[:, 2:]) & (power[:, 1:-1] <= power[:, :-2])
    starts, ridge = np.flatnonzero(begins), begins.cumsum().reshape(power.shape) - 1
    energy = np.add.reduceat(np.maximum(power - noise, 0).ravel(), starts)[ridge]
    crest = power >= np.maximum.reduceat(power.ravel(), starts)[ridge] / 2
    clear = (power > _CLEAR * noise) & (power > _LEAKAGE * power.max(axis=1, keepdims=True))
    greatest = np.where(crest & clear, energy, 0).max(axis=0)
    return 10 * np.log10(np.where(greatest > 0, greatest, np.nan))


def recent_past(power: np.ndarray) -> np.ndarray:
    """For each cell, a fading mean of the earlier cells of its bin."""
    past = np.zeros_like(power)
    past[_ECHO_LAG:] = (1 - _ECHO_FADE) * power[:-_ECHO_LAG]
    for reach in (1, 2, 4):
        past[reach:] += _ECHO_FADE**reach * past[:-reach]
    return past


def with_echo(power: np.ndarray, echo: float) -> np.ndarray:
    """The power if each cell also held the share ``echo`` of its :func:`recent_past`, echoes of echoes included."""
    heard, past = power.copy(), np.zeros(power.shape[1], np.float32)
    for frame in range(_ECHO_LAG, len(power)):
        past += (1 - _ECHO_FADE) * (heard[frame - _ECHO_LAG] - past)
        heard[frame] += echo * past
    return heard


def _echo(call: Separation) -> float:
    """The share of a cell's recent past that still sounds after the call has left it; NaN for too faint a call."""
    noise = call.noise[call.in_band]
    power = np.maximum(call.smoothed[:, call.in_band] - noise, 0)
    past = recent_past(power)
    loud = past > np.maximum(_CLEAR * noise, _LOUD_PAST * past.max())
    if loud.sum() < _FEWEST_CELLS:
        return np.nan
    return float(np.quantile(power[loud] / past[loud], _ECHO_QUANTILE) / _QUANTILE_OF_ECHO)


def typical_echo(calls: Sequence[CallPath]) -> float:
    """The median echo of an animal's calls, and none if all are too faint to tell."""
    echoes = [call.echo for call in calls if np.isfinite(call.echo)]
    return min(float(np.median(echoes)), _MOST_ECHO) if echoes else 0.0


def gain_between(home: np.ndarray, away: np.ndarray) -> float:
    """How much louder one animal's calls are than another's, in dB; none unless Welch's t exceeds two."""
    if min(len(home), len(away)) < _FEWEST_CALLS:
        return 0.0
    difference = float(away.mean() - home.mean())
    error = np.sqrt(home.var(ddof=1) / len(home) + away.var(ddof=1) / len(away))
    return difference if abs(difference) > 2 * error else 0.0


def colour_profile(calls: Sequence[CallPath]) -> np.ndarray:
    """An animal's level in dB at each bin, and NaN where it is not heard.

    The model is level = profile + the call's gain, fitted by median polish.
    """
    levels, audible = np.stack([call.levels for call in calls]), np.stack([call.audible for call in calls])
    heard = np.isfinite(levels)
    gains = np.fmax.reduce(levels, axis=1, keepdims=True)
    for _ in range(_POLISHES):
        profile = _median_of_heard(levels - gains)
        loud = heard | (gains + profile > audible)
        own = (heard.mean(axis=0) >= _OF_ALL_CALLS) & (heard.sum(axis=0) >= _OF_LOUD_CALLS * loud.sum(axis=0))
        if not own.any():
            break
        gains = _median_of_heard((levels - profile)[:, own].T)[:, None]
    return np.where(own, profile, np.nan)


def _median_of_heard(levels: np.ndarray) -> np.ndarray:
    """The median of each column, without NumPy's warning for one that is all NaN."""
    return np.ma.median(np.ma.masked_invalid(levels), axis=0).filled(np.nan)


def filter_between(home: np.ndarray, away: np.ndarray) -> np.ndarray:
    """The gentlest filter, in dB, that turns one :func:`colour_profile` into another.

    Where an animal is not heard, its level may be anywhere between those on either side of the gap. Beside a notch both
    are low, as a filter would have it; beside a gap between two notes they are as loud as the notes.
    """
    if np.isnan(home).all() or np.isnan(away).all():
        return np.zeros(len(home))
    away = away - _steps_of_the_voice(away - home)
    if (both := np.isfinite(home + away)).any():
        away = away - np.median((away - home)[both])
    (home_low, home_high), (away_low, away_high) = _either_side(home), _either_side(away)
    return np.clip(0, away_low - home_high, away_high - home_low)


def _steps_of_the_voice(measured: np.ndarray) -> np.ndarray:
    """What a ``measured`` difference of profiles climbs across its gaps, beyond its usual slope elsewhere.

    A path does not know where the harmonics lie, and is no steeper between them than along them. If two animals differ
    by a step from one harmonic to the next, and not along either, that is their voices.
    """
    slopes = (measured[2:] - measured[:-2]) / 2
    slopes, heard = slopes[np.isfinite(slopes)], np.flatnonzero(np.isfinite(measured))
    if len(slopes) < _FEWEST_SLOPES:
        return np.zeros(len(measured))
    steps, allowed = np.diff(measured[heard]), np.sqrt(np.mean(slopes**2)) * np.diff(heard)
    excess = np.where(np.diff(heard) > 1, steps - np.clip(steps, -allowed, allowed), 0)
    return np.interp(np.arange(len(measured)), heard, np.r_[0, excess.cumsum()])


def _either_side(profile: np.ndarray) -> np.ndarray:
    """The lower and the higher of the nearest levels heard at or below each bin, and at or above it."""
    heard, bins = np.flatnonzero(np.isfinite(profile)), np.arange(len(profile))
    nearest = np.searchsorted(heard, bins, "right") - 1, np.searchsorted(heard, bins, "left")
    return np.sort(profile[heard.take(nearest, mode="clip")], axis=0)
