"""Training material as spectrograms with labels, and the 10 s examples that are drawn from it (section 2.5)."""

import tempfile
from dataclasses import dataclass
from typing import IO

import numpy as np

from aaii.audio.read import Recording, resample
from aaii.data.clips import Clips
from aaii.parallel import each
from aaii.recipes.frames import Annotated, runs
from aaii.rookognise.inputs import FRAME_RATE, FRAMES, RATE, mel_power

_BACKGROUND_SHARE = 0.2
# Whole clips are identified without what surrounds them, so some examples are a clip alone.
_ALONE_SHARE = {True: 0.15, False: 0.5}
_MIXED_SHARE = 0.8

Example = tuple[np.ndarray, np.ndarray]  # power (channels, bands, frames), and who is active (frames, animals + 1)


@dataclass(frozen=True)
class Track:
    """A ``whole`` recording in which every call is annotated, or else one clip. ``power`` has time first."""

    power: np.ndarray
    calls: Annotated
    whole: bool
    owner: str = ""

    def cut(self, start: int, length: int, animals: int) -> Example:
        power = self.power[start : start + length]
        return power.transpose(1, 2, 0), self.calls.active(start, len(power), animals)


def tracks_of(clips: Clips, classes: np.ndarray) -> list[Track]:
    """Whole recordings where they are ``complete``, and every clip besides. Spectrograms are kept in a temporary
    file.
    """
    table, parts = clips.table, []
    whole = (table.complete != "").groupby(table.file).transform("all").to_numpy()
    with tempfile.TemporaryFile() as spool:
        for file, rows in table[whole].groupby("file"):
            parts.append((_spool_recording(str(file), spool), Annotated.of(rows, classes, FRAME_RATE), True, ""))
        lone = clips[~whole | (table.kind == "background").to_numpy()]
        for at, power in enumerate(each(lambda sound: mel_power(sound.channels(RATE)), lone.sounds, "Spectrograms")):
            row = lone.table.iloc[[at]].assign(start=0, end=power.shape[2] / FRAME_RATE)
            parts.append((_spool(power, spool), Annotated.of(row, classes, FRAME_RATE), False, row.individual.iloc[0]))
        spool.flush()
        values, at, tracks = np.memmap(spool, np.float32, "r") if parts else np.empty(0), 0, []
    for shape, *facts in parts:
        tracks.append(Track(values[at : (at := at + int(np.prod(shape)))].reshape(shape), *facts))  # type: ignore[arg-type]
    return tracks


def _spool(power: np.ndarray, spool: IO[bytes]) -> tuple[int, ...]:
    spool.write(power.transpose(2, 0, 1).tobytes())
    return power.shape[2], *power.shape[:2]


def _spool_recording(file: str, spool: IO[bytes]) -> tuple[int, ...]:
    shapes = []
    with Recording(file) as recording:
        for start, audio in recording.windows(60, 1):
            lead = FRAME_RATE if start else 0
            shapes.append(
                _spool(mel_power(resample(audio, recording.rate, RATE))[:, :, lead : lead + 60 * FRAME_RATE], spool)
            )
    return sum(shape[0] for shape in shapes), *shapes[0][1:]


@dataclass
class Sampler:
    """Draws an example round each call, whole, at a random offset, and further examples of background alone."""

    tracks: list[Track]
    classes: np.ndarray
    mixing: bool
    random_channel: bool
    fewest: int

    def __post_init__(self) -> None:
        self.calls = [(track, at) for track in self.tracks for at in range(len(track.calls.first))]
        self.clips = [track for track in self.tracks if not track.whole]
        self.backgrounds = [track for track in self.clips if not len(track.calls.first)]
        self.gaps = [
            (track, first, last)
            for track in self.tracks
            if track.whole
            for first, last in runs(~track.calls.active(0, len(track.power), len(self.classes)).any(axis=1), FRAME_RATE)
        ] or [(track, 0, len(track.power)) for track in self.backgrounds]

    def __len__(self) -> int:
        """The examples in an epoch. A few calls are each drawn several times, or the rate would halve too soon."""
        return max(self._round, self.fewest)

    @property
    def _round(self) -> int:
        return len(self.calls) + round(_BACKGROUND_SHARE * len(self.calls)) * bool(self.gaps)

    def draw(self, number: int, rng: np.random.Generator) -> Example:
        animals, number = len(self.classes), number % self._round
        if number >= len(self.calls):
            track, first, last = self.gaps[rng.integers(len(self.gaps))]
            start = int(rng.integers(first, max(first, last - FRAMES) + 1))
            return self.heard(track.cut(start, min(FRAMES, last - start), animals), rng)
        track, at = self.calls[number]
        first, last = min(int(track.calls.first[at]), len(track.power) - 1), int(track.calls.last[at])
        if rng.random() < _ALONE_SHARE[track.whole] or (not track.whole and last - first >= FRAMES):
            example = track.cut(
                first + int(rng.integers(max(1, last - first - FRAMES))), min(FRAMES, last - first), animals
            )
        elif track.whole:
            start = int(rng.integers(min(first, last - FRAMES), max(first, last - FRAMES) + 1))
            example = track.cut(int(np.clip(start, 0, max(0, len(track.power) - FRAMES))), FRAMES, animals)
        else:
            example = self._among_others(track, rng)
        if self.mixing and rng.random() < _MIXED_SHARE:
            example = self._mixed(example, self.classes[track.calls.animal[at]], rng)
        return self.heard(example, rng)

    def heard(self, example: Example, rng: np.random.Generator) -> Example:
        """The example on all its channels, or on one at random."""
        power, active = example
        return (power[[rng.integers(len(power))]] if self.random_channel else power), active

    def _among_others(self, track: Track, rng: np.random.Generator) -> Example:
        """A clip set among other clips, as a recording would hold it."""
        chosen, room = [track], FRAMES - len(track.power)
        while len((other := self.clips[rng.integers(len(self.clips))]).power) <= room:
            chosen.append(other)
            room -= len(other.power)
        cuts = [chosen[at].cut(0, FRAMES, len(self.classes)) for at in rng.permutation(len(chosen))]
        channels = np.arange(track.power.shape[1])
        return np.concatenate([power[channels % len(power)] for power, _ in cuts], axis=2), np.concatenate(
            [active for _, active in cuts]
        )

    def _mixed(self, example: Example, name: str, rng: np.random.Generator) -> Example:
        """Add another animal's background. Sounds that are unrelated add in power."""
        power, active = example
        if not (others := [track for track in self.backgrounds if track.owner != name]):
            return example
        donor = others[rng.integers(len(others))].power.transpose(1, 2, 0)
        frames = (rng.integers(donor.shape[2]) + np.arange(power.shape[2])) % donor.shape[2]
        return power + donor[np.arange(len(power)) % len(donor)][:, :, frames], active
