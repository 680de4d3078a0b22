"""Training copies of a call: as if heard elsewhere, and as if made by somebody else."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aaii.audio.channel import colour, reverberate
from aaii.audio.read import Channels, Samples, resample
from aaii.audio.sounds import Derived, Sound
from aaii.data.clips import Clips
from aaii.features.band import Band
from aaii.features.voice import power
from aaii.recipes.mixing import stratified

_COPIES_IN_ALL, _MOST_COPIES = 1_800, 40
_COHORT = 400
REVERBERATED, COLOURED = 0.4, 1.0
# How far the call's loudest moments stay above the added noise. A real background is never turned down to meet it.
HEADROOM_DB = (12.0, 36.0)


@dataclass(frozen=True)
class Moved(Derived):
    """A call as heard in another place: echoed, coloured, and further off over that place's ``background``.

    Without a background, coloured noise stands in. A ``stranger`` is also played 5% to 20% faster or slower, which
    makes it a voice of the same species that belongs to nobody.
    """

    source: Sound
    background: Sound | None
    band: Band
    seed: int
    stranger: bool = False

    def channels(self, rate: int) -> Channels:
        rng, band = np.random.default_rng(self.seed), self.band
        call = self.source.mono(band.rate)
        if self.stranger:
            call = resample(call, band.rate, round(band.rate * np.exp(rng.choice([-1, 1]) * rng.uniform(0.05, 0.2))))
            call = call if len(call) else self.source.mono(band.rate)
        if rng.random() < REVERBERATED:
            longest = min(0.8 * band.time_scale, len(call) / band.rate)
            call = reverberate(call, band.rate, longest * rng.uniform(0.12, 1), 10 ** rng.uniform(-0.6, 0.3), rng)
        if rng.random() < COLOURED:
            call = colour(call, band.rate, rng)
        if self.background is None:
            noise, natural = colour(rng.standard_normal(len(call), np.float32), band.rate, rng), 0.0
        else:
            noise, natural = self.background.mono(band.rate), 1.0
            noise = np.resize(np.roll(noise, rng.integers(len(noise))), len(call))
        gain = np.sqrt(_loudest(call, band, 0.02) / _loudest(noise, band, 1) / 10 ** (rng.uniform(*HEADROOM_DB) / 10))
        return resample(call + np.float32(max(natural, gain)) * noise, band.rate, rate)[None]


def _loudest(samples: Samples, band: Band, share: float) -> float:
    cells = power(samples, band, 32).ravel()
    first = int((1 - share) * len(cells))
    return float(np.partition(cells, first)[first:].mean()) + 1e-30


def copies_per_call(calls: int) -> int:
    """Many for a few calls and one for thousands, so that cost grows with the clips and not with the animals."""
    return min(_MOST_COPIES, -(-_COPIES_IN_ALL // calls))


def moved(
    calls: Clips, backgrounds: Clips, band: Band, copies: int, rng: np.random.Generator, stranger: bool = False
) -> tuple[list[Sound], np.ndarray]:
    """``copies`` of each call, over other animals' backgrounds in turn, and the position of each copy's call."""
    donors: list[list[Sound | None]] = [[] for _ in range(len(calls))]
    while short := [at for at, found in enumerate(donors) if len(found) < copies]:
        mixes = stratified(calls[short], backgrounds, rng, copies)
        for origin, mix in zip(mixes.table.origin, mixes.sounds, strict=True):
            donors[short[origin]].append(mix.background)  # type: ignore[attr-defined]
        for origin in set(range(len(short))) - set(mixes.table.origin):
            donors[short[origin]] = [_any(backgrounds.sounds, rng) for _ in range(copies)]
    sounds: list[Sound] = [
        Moved(call, donor, band, int(rng.integers(2**63)), stranger)
        for call, found in zip(calls.sounds, donors, strict=True)
        for donor in found[:copies]
    ]
    return sounds, np.repeat(np.arange(len(calls)), copies)


def cohort(calls: Clips, backgrounds: Clips, band: Band, rng: np.random.Generator) -> tuple[list[Sound], np.ndarray]:
    """Made-up strangers, evenly from every animal's calls, and the position of each one's call."""
    animals = calls.table.groupby("individual").indices
    each = max(8, -(-_COHORT // len(animals)))
    origins = np.concatenate([np.resize(rng.permutation(rows), each) for _, rows in sorted(animals.items())])
    return moved(calls[origins], backgrounds, band, 1, rng, stranger=True)[0], origins


def _any(sounds: Sequence[Sound], rng: np.random.Generator) -> Sound | None:
    return sounds[int(rng.integers(len(sounds)))] if len(sounds) else None
