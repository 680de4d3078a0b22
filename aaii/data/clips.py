"""What a recipe is given: a lazy collection of sounds, with what is known about each."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aaii.audio.sounds import Mix, Sound, Waveform
from aaii.data.manifest import complete_rows
from aaii.errors import InputError


@dataclass(frozen=True)
class Clips:
    """Sounds, and a table with a row for each that has the manifest's standard columns."""

    table: pd.DataFrame
    sounds: Sequence[Sound]

    @classmethod
    def of(cls, waveforms: Sequence[np.ndarray], rate: int, **columns: Any) -> "Clips":
        """Clips from audio in memory, each (time,) or (channel, time), with any manifest columns by name."""
        audio = [np.asarray(waveform, np.float32) for waveform in waveforms]
        for number, waveform in enumerate(audio):
            if waveform.ndim not in (1, 2) or waveform.shape[-1] < len(waveform) or not waveform.size:
                raise InputError(f"Waveform {number} has shape {waveform.shape}. Give (time,) or (channel, time).")
            if not np.isfinite(waveform).all():
                raise InputError(f"Waveform {number} holds values that are not finite.")
        seconds = [waveform.shape[-1] / rate for waveform in audio]
        names = [f"clip {number}" for number in range(len(audio))]
        known = {"path": names, "file": names, "start": 0.0, "end": seconds, "seconds": seconds, "rate": rate}
        return cls(complete_rows(pd.DataFrame(known | columns)), [Waveform(waveform, rate) for waveform in audio])

    def __len__(self) -> int:
        return len(self.sounds)

    def __getitem__(self, which: Any) -> "Clips":
        """The clips at a boolean mask, an array of positions or a slice."""
        positions = np.arange(len(self))[which if isinstance(which, slice) else np.asarray(which)]
        return Clips(self.table.iloc[positions].reset_index(drop=True), [self.sounds[at] for at in positions])

    def __add__(self, other: "Clips") -> "Clips":
        tables = [clips.table for clips in (self, other) if len(clips)] or [self.table]
        return Clips(pd.concat(tables, ignore_index=True), [*self.sounds, *other.sounds])

    @property
    def names(self) -> np.ndarray:
        return self.table.individual.to_numpy(str)

    @property
    def foreground(self) -> "Clips":
        """The calls whose caller is certain."""
        return self[(self.table.kind == "foreground") & (self.table.caller == "certain")]

    @property
    def background(self) -> "Clips":
        return self[self.table.kind == "background"]

    @property
    def training(self) -> "Clips":
        """The ``train`` rows, or all if there is no split."""
        return self[self.table.split.isin(["train", ""])]

    @property
    def synthetic(self) -> bool:
        return bool((self.table.synthetic != "").any())

    @property
    def fingerprint(self) -> str:
        """A checksum of the samples and of all that is known of them, but not of where the files are."""
        rows = self.table.drop(columns=["file", "source", "sketch"], errors="ignore")
        return hashlib.sha256(rows.to_csv().encode(errors="replace")).hexdigest()

    def assign(self, **columns: Any) -> "Clips":
        """The same sounds with columns added or replaced."""
        return Clips(self.table.assign(**columns), self.sounds)

    def mixed_with(self, donors: "Clips", with_sox: bool = False) -> "Clips":
        """Each clip mixed with the background at the same position, whose animal goes in the column ``donor``."""
        sounds = [Mix(*pair, with_sox) for pair in zip(self.sounds, donors.sounds, strict=True)]
        return Clips(self.table.assign(donor=donors.names), sounds)


def encounters(table: pd.DataFrame) -> np.ndarray:
    """A number for each row, shared by the clips of one encounter. A row without one stands alone."""
    codes = pd.factorize(table.encounter)[0]
    return pd.factorize(np.where(table.encounter == "", -1 - np.arange(len(table)), codes))[0]


def label_by_place(rows: pd.DataFrame, calls: pd.DataFrame, labels: np.ndarray) -> pd.Series:
    """For each row, the commonest label among the calls of its encounter, recording or site; NaN if there are none."""
    found = pd.Series(np.nan, rows.index, object)
    for column in ("encounter", "file", "site"):
        named = (calls[column] != "").to_numpy()
        usual = pd.Series(labels[named]).groupby(calls[column].to_numpy()[named]).agg(lambda own: own.mode()[0])
        found = found.where(found.notna(), rows[column].map(usual))
    return found
