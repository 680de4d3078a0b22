"""Test sounds that are taken apart into call and noise, changed, and put together again."""

import threading
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from aaii.audio.channel import Effect
from aaii.audio.read import Channels, Samples, resample
from aaii.audio.sounds import Derived, Sound
from aaii.features.band import Band
from aaii.features.separation import Separation


class Separator:
    """Separates each channel of a sound. A thread remembers its last, since several probes start from one call."""

    def __init__(self, band: Band) -> None:
        self.band = band
        self._last = threading.local()

    def __call__(self, sound: Sound) -> list[Separation]:
        if getattr(self._last, "sound", None) is not sound:
            self._last.parts = [Separation.of(part, sound.rate, self.band) for part in sound.channels(sound.rate)]
            self._last.sound = sound
        return self._last.parts


@dataclass(frozen=True, eq=False)
class Resynthesised(Derived):
    """A sound changed at its own rate, so that every recipe hears the same."""

    source: Sound
    separate: Separator

    @abstractmethod
    def changed(self, clip: Separation) -> Samples:
        """One channel after the change."""

    def channels(self, rate: int) -> Channels:
        parts = [self.changed(part) for part in self.separate(self.source)]
        return resample(np.stack(parts), self.rate, rate)


@dataclass(frozen=True, eq=False)
class AlteredCall(Resynthesised):
    """A call under a random effect, over its noise as it was.

    An effect on both would be undone by any recipe that measures a call against its noise floor.
    """

    effect: Effect
    seed: int

    def changed(self, clip: Separation) -> Samples:
        call, rest = clip.call_and_rest
        return self.effect(call, clip.rate, np.random.default_rng(self.seed)) + rest
