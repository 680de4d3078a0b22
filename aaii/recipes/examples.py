"""A few calls and backgrounds of each animal, kept in the model for review and enrolment."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aaii.audio.sounds import Waveform
from aaii.data.clips import Clips
from aaii.data.manifest import complete_rows

_CALLS_IN_ALL, _MOST_CALLS = 100, 4
_MOST_SAMPLES = 400_000


@dataclass(frozen=True)
class Examples:
    """Clips end to end in 16 bits, each with the ``peak`` that restores its level.

    ``turn`` is a call's position among its animal's training calls.
    """

    samples: np.ndarray
    ends: np.ndarray
    peak: np.ndarray
    rate: np.ndarray
    animal: np.ndarray
    kind: np.ndarray
    turn: np.ndarray

    @classmethod
    def choose(cls, clips: Clips, rate: int | None = None, animals: int = 0) -> "Examples":
        """Clips spread over each animal's rows, at ``rate`` or at their own; fewer each, the more ``animals``."""
        clips = clips.foreground + clips.background
        turn = clips.table.groupby(["individual", "kind"]).cumcount()
        calls = int(np.clip(_CALLS_IN_ALL // (animals or clips.table.individual.nunique()), 1, _MOST_CALLS))
        chosen: list[int] = []
        for (_, kind), rows in sorted(clips.table.groupby(["individual", "kind"]).indices.items()):
            count = min(len(rows), calls if kind == "foreground" else -(-calls // 2))
            chosen += list(rows[np.arange(count) * len(rows) // count])
        return cls.of(clips.assign(turn=turn)[np.array(chosen)], rate)

    @classmethod
    def of(cls, clips: Clips, rate: int | None = None) -> "Examples":
        rates = np.array([rate or sound.rate for sound in clips.sounds])
        audio = [sound.mono(int(own))[:_MOST_SAMPLES] for sound, own in zip(clips.sounds, rates, strict=True)]
        peak = np.array([np.abs(samples).max(initial=1e-20) for samples in audio], np.float32)
        packed = np.concatenate(
            [np.round(samples / top * 32767).astype(np.int16) for samples, top in zip(audio, peak, strict=True)]
        )
        table = clips.table
        return cls(
            packed,
            np.cumsum([*map(len, audio)]),
            peak,
            rates,
            clips.names,
            table.kind.to_numpy(str),
            table.turn.to_numpy(int),
        )

    def clips(self) -> Clips:
        parts = zip(np.split(self.samples, self.ends[:-1]), self.peak, self.rate, strict=True)
        sounds = [Waveform(samples * np.float32(peak / 32767), int(rate)) for samples, peak, rate in parts]
        return Clips(
            complete_rows(pd.DataFrame({"individual": self.animal, "kind": self.kind, "turn": self.turn})), sounds
        )
