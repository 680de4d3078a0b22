"""Training material as spectrograms with labels."""

import tempfile
from dataclasses import dataclass
from typing import IO

import numpy as np

from aaii.audio.read import Recording, resample
from aaii.data.clips import Clips
from aaii.parallel import each
from aaii.recipes.frames import Annotated
from aaii.rookognise.inputs import FRAME_RATE, RATE, mel_power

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
