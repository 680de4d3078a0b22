"""The transplant probe: each test call is given the colour, echo and loudness of another animal's training calls."""

from dataclasses import dataclass

import numpy as np

from aaii.audio.read import Samples
from aaii.data.clips import Clips
from aaii.evaluation.resynthesis import Resynthesised, Separator
from aaii.features.band import Band
from aaii.features.colour import (
    CallPath,
    colour_profile,
    filter_between,
    gain_between,
    recent_past,
    typical_echo,
    with_echo,
)
from aaii.features.separation import Separation
from aaii.parallel import each
from aaii.recipes.mixing import adversarial_donors

STRONGEST_FILTER_DB = 24.0
_CALLS_AN_ANIMAL = 40
# Taking an echo away leaves at least this share of a cell, since the echo's own fluctuations are not known.
_LEAST_KEPT = 0.1


@dataclass(frozen=True, eq=False)
class HomeSound:
    """An animal's training calls: their level in dB at each of ``hertz``, their echo, and each one's loudness."""

    hertz: np.ndarray
    levels: np.ndarray
    echo: float
    loudness: np.ndarray


def home_sounds(calls: Clips, band: Band, rng: np.random.Generator) -> dict[str, HomeSound]:
    """How each animal sounds where it was trained."""

    def measure(rows: np.ndarray) -> HomeSound:
        paths = [CallPath.of(Separation.at_working_rate(calls.sounds[at], band)) for at in rows]
        loudness = np.array([path.loudness for path in paths])
        return HomeSound(first.hertz[first.in_band], colour_profile(paths), typical_echo(paths), loudness)

    first = Separation.at_working_rate(calls.sounds[0], band)
    animals = dict(sorted(calls.table.groupby("individual").indices.items()))
    samples = [rng.permutation(rows)[:_CALLS_AN_ANIMAL] for rows in animals.values()]
    return dict(zip(animals, each(measure, samples), strict=True))


@dataclass(frozen=True, eq=False)
class Transplanted(Resynthesised):
    """A call from ``home`` as if it had come by the ``donor``'s path, over its own noise."""

    home: HomeSound
    donor: HomeSound

    def changed(self, clip: Separation) -> Samples:
        share = clip.call_share
        call = share * clip.smoothed + np.float32(1e-30)
        dry = np.maximum(call - np.float32(self.home.echo) * recent_past(call), 0)
        echoed = np.maximum(with_echo(dry, self.donor.echo), _LEAST_KEPT * call)
        colour = _power_gain(
            np.interp(clip.hertz, self.home.hertz, filter_between(self.home.levels, self.donor.levels))
        )
        # The echo and the filter leave the call's energy as it was, and only the loudness changes it.
        before, after = (power[:, clip.in_band].sum(axis=0, dtype=float) for power in (call, echoed))
        colour = (colour * before.sum() / (after @ colour[clip.in_band])).astype(np.float32)
        gains = colour * np.float32(_power_gain(gain_between(self.home.loudness, self.donor.loudness)))
        # Where calls fill their clips, what passes for the noise floor is the call too, and is filtered with it.
        floor = (1 - share) * colour if clip.band.tight else 1 - share
        kept = np.sqrt(floor + share * gains * np.minimum(echoed / call, 1))
        added = np.sqrt(gains * np.maximum(echoed - call, 0))
        return clip.samples(kept * clip.spectra + added * clip.white_noise)


def _power_gain(decibels: np.ndarray | float) -> np.ndarray:
    return 10 ** (np.clip(decibels, -STRONGEST_FILTER_DB, STRONGEST_FILTER_DB) / 10)


def transplanted(calls: Clips, trained: Clips, separate: Separator, rng: np.random.Generator) -> Clips:
    """Each call as if by the path of another animal, from another site where there is one."""
    homes = home_sounds(trained, separate.band, rng)
    donors = trained.names[adversarial_donors(calls, trained, rng)]
    sounds = [
        Transplanted(sound, separate, homes[name], homes[donor])
        for sound, name, donor in zip(calls.sounds, calls.names, donors, strict=True)
    ]
    return Clips(calls.table.assign(donor=donors), sounds)
