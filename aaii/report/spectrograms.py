"""Clips as a page shows them: a spectrogram with its axes, and audio that a browser can play."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from aaii.audio.read import Samples, resample
from aaii.audio.sounds import Sound
from aaii.features.band import Band
from aaii.features.spectrogram import stft, window
from aaii.features.voice import frame_and_hop
from aaii.report.page import data_url

_PLAYBACK_RATE, _LONGEST_PLAYBACK_S, _HIGHEST_AUDIBLE_HZ = 44_100, 12, 16_000
_MOST_FRAMES = 500


def shades(samples: Samples, band: Band) -> np.ndarray:
    """A spectrogram of the band, shape (bins, frames), from 0 just under the noise to 1 at the loudest cell."""
    size, hop = frame_and_hop(band)
    spectrum = stft(samples, window(size, 0.5), max(hop // 4, len(samples) // _MOST_FRAMES, 1))
    first, last = (round(hertz * size / band.rate) for hertz in (band.low_hz, band.high_hz))
    levels = 20 * np.log10(np.abs(spectrum[:, first : last + 1]).T + 1e-9)
    top = levels.max()
    bottom = min(max(top - 60, np.median(levels) - 3), top - 20)
    return np.clip((levels - bottom) / (top - bottom), 0, 1)


def _ticks(low: float, high: float) -> list[tuple[str, float]]:
    """Round numbers in a range, each with how far along it lies, in per cent."""
    values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [(f"{value:g}", round(100 * (value - low) / (high - low), 1)) for value in values if low <= value <= high]


@dataclass(frozen=True)
class Specimen:
    """A clip for a page. Its spectrogram and audio are data URLs, and the page draws the axes from the ticks."""

    caption: str
    picture: str
    audio: str
    seconds: list[tuple[str, float]]
    kilohertz: list[tuple[str, float]]
    slowed: int

    @classmethod
    def of(cls, sound: Sound, caption: str, band: Band) -> "Specimen":
        slowed = int(np.ceil(band.high_hz / _HIGHEST_AUDIBLE_HZ))
        samples = sound.mono(band.rate)[: _LONGEST_PLAYBACK_S * band.rate // slowed]
        picture, audio = io.BytesIO(), io.BytesIO()
        imsave(picture, shades(samples, band), vmin=0, vmax=1, cmap="gray_r", origin="lower", format="jpeg")
        playable = resample(samples * (0.7 / np.abs(samples).max(initial=1e-9)), band.rate, _PLAYBACK_RATE * slowed)
        soundfile.write(audio, np.pad(playable, (0, 2_048)), _PLAYBACK_RATE, format="MP3")
        return cls(
            caption,
            data_url("image/jpeg", picture.getvalue()),
            data_url("audio/mpeg", audio.getvalue()),
            _ticks(0, len(samples) / band.rate),
            _ticks(band.low_hz / 1000, band.high_hz / 1000),
            slowed,
        )


def clip_caption(row: Any) -> str:
    """Where a clip is, briefly."""
    return Path(row.path).name + (f" at {row.start:g} s" if row.start > 0 else "")
