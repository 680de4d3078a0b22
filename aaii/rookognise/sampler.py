"""The 10 s examples that the network is trained on (section 2.5)."""

from dataclasses import dataclass

import numpy as np

from aaii.recipes.frames import runs
from aaii.rookognise.inputs import FRAME_RATE, FRAMES, padded
from aaii.rookognise.settings import CONFIGURATIONS, SIZES, Settings
from aaii.rookognise.tracks import Example, Track

_BACKGROUND_SHARE = 0.2
# Whole clips are identified without what surrounds them, so some examples are a clip alone.
_ALONE_SHARE = {True: 0.1, False: 0.3}
_PACKED_SHARE, _WIDEST_MARGIN = 0.7, 60
_MIXED_SHARE = 0.8


@dataclass
class Sampler:
    """Draws an example round each call, whole, at a random offset, and further examples of background alone.

    Unless the settings are ``plain``, most examples are instead packed with calls from anywhere, and each call is heard
    on some of its microphones in any order, so that neither its neighbours nor its position can name it.
    """

    tracks: list[Track]
    classes: np.ndarray
    settings: Settings

    def __post_init__(self) -> None:
        self.calls = [(track, at) for track in self.tracks for at in range(len(track.calls.first))]
        self.backgrounds = [track for track in self.tracks if not track.whole and not len(track.calls.first)]
        self.gaps = [
            (track, first, last)
            for track in self.tracks
            if track.whole
            for first, last in runs(~track.calls.active(0, len(track.power), len(self.classes)).any(axis=1), FRAME_RATE)
        ] or [(track, 0, len(track.power)) for track in self.backgrounds]

    def __len__(self) -> int:
        """The examples in an epoch. A few calls are each drawn several times, or the rate would halve too soon."""
        return max(self._round, SIZES[self.settings.size].epoch)

    @property
    def _round(self) -> int:
        return len(self.calls) + round(_BACKGROUND_SHARE * len(self.calls)) * bool(self.gaps)

    def draw(self, number: int, rng: np.random.Generator) -> Example:
        if (number := number % self._round) >= len(self.calls):
            return self._gap(rng)
        track, at = self.calls[number]
        first, last = int(track.calls.first[at]), int(track.calls.last[at])
        if rng.random() < _ALONE_SHARE[track.whole]:
            return self._call(number, 0, rng)
        if not track.whole or (not self.settings.plain and rng.random() < _PACKED_SHARE):
            return self._packed(number, rng)
        start = int(rng.integers(min(first, last - FRAMES), max(first, last - FRAMES) + 1))
        return self._varied(number, int(np.clip(start, 0, max(0, len(track.power) - FRAMES))), FRAMES, rng)

    def heard(self, example: Example, rng: np.random.Generator) -> Example:
        """The example on all its channels, or on one at random."""
        power, active = example
        one = CONFIGURATIONS[self.settings.configuration].random_channel
        return (power[[rng.integers(len(power))]] if one else power), active

    def _gap(self, rng: np.random.Generator) -> Example:
        track, first, last = self.gaps[rng.integers(len(self.gaps))]
        start = int(rng.integers(first, max(first, last - FRAMES) + 1))
        return self._moved(track.cut(start, min(FRAMES, last - start), len(self.classes)), rng)

    def _call(self, number: int, margin: int, rng: np.random.Generator) -> Example:
        """A call with up to ``margin`` frames on each side, or any 10 s of a longer one."""
        track, at = self.calls[number]
        before, after = rng.integers(margin + 1, size=2)
        first = int(np.clip(track.calls.first[at] - before, 0, len(track.power) - 1))
        length = int(track.calls.last[at] + after) - first
        return self._varied(number, first + int(rng.integers(max(1, length - FRAMES))), min(FRAMES, length), rng)

    def _packed(self, number: int, rng: np.random.Generator) -> Example:
        """A call among others, end to end. Clips have no margins, so backgrounds are set between them."""
        pieces, spaced = [self._call(number, _WIDEST_MARGIN, rng)], self.gaps and not self.calls[number][0].whole
        while (room := FRAMES - sum(len(active) for _, active in pieces)) > 0:
            quiet = spaced and rng.random() < 0.5
            power, active = (
                self._gap(rng) if quiet else self._call(int(rng.integers(len(self.calls))), _WIDEST_MARGIN, rng)
            )
            if rng.random() < 0.5:
                pieces.append((power[:, :, :room], active[:room]))
            else:
                pieces.insert(0, (power[:, :, -room:], active[-room:]))
        return (
            np.concatenate([padded(power, len(active)) for power, active in pieces], axis=2),
            np.concatenate([active for _, active in pieces]),
        )

    def _varied(self, number: int, start: int, length: int, rng: np.random.Generator) -> Example:
        """A stretch round a call, perhaps over another animal's background. Unrelated sounds add in power."""
        track, at = self.calls[number]
        power, active = track.cut(start, length, len(self.classes))
        if self.settings.mixing and rng.random() < _MIXED_SHARE:
            name = self.classes[track.calls.animal[at]]
            if others := [other for other in self.backgrounds if other.owner != name]:
                donor = others[rng.integers(len(others))].power.transpose(1, 2, 0)
                frames = (rng.integers(donor.shape[2]) + np.arange(len(active))) % donor.shape[2]
                power = power + donor[np.arange(len(power)) % len(donor)][:, :, frames]
        return self._moved((power, active), rng)

    def _moved(self, example: Example, rng: np.random.Generator) -> Example:
        power, active = example
        if not self.settings.plain:
            power = power[rng.permutation(len(power))[: max(rng.integers(1, len(power) + 1, size=2))]]
        return self.heard((power, active), rng)
