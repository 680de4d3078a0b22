"""Sounds that are read, mixed or altered only when their samples are asked for."""

import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from aaii.audio.mix import mix, mix_with_sox
from aaii.audio.read import Channels, Recording, Samples, resample, to_mono


class Sound(ABC):
    """A stretch of audio with its own sample ``rate``, which can be had at any other."""

    rate: int

    @abstractmethod
    def channels(self, rate: int) -> Channels:
        """Every channel, at ``rate``."""

    def mono(self, rate: int) -> Samples:
        """One channel that stands for all, at ``rate``."""
        return to_mono(self.channels(rate))


@dataclass(frozen=True, eq=False)
class Waveform(Sound):
    """Audio in memory."""

    audio: np.ndarray
    rate: int

    def channels(self, rate: int) -> Channels:
        return resample(np.atleast_2d(self.audio), self.rate, rate)


@dataclass(frozen=True)
class Span(Sound):
    """Frames of an uncompressed file. ``channel`` counts from 1, and 0 means all."""

    file: str
    first: int
    last: int
    channel: int
    rate: int

    def channels(self, rate: int) -> Channels:
        with Recording(self.file) as recording:
            audio = recording.read(self.first, self.last)
        return resample(audio[self.channel - 1 : self.channel] if self.channel else audio, self.rate, rate)


class Spool:
    """A temporary file of decoded clips, so that compressed audio is decoded once without filling memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed when its last clip is dropped
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def keep(self, audio: Channels, rate: int) -> Sound:
        audio = np.ascontiguousarray(audio)
        with self._lock:
            offset = self._file.seek(0, 2)
            audio.tofile(self._file)
        return Spooled(self, offset, audio.shape, rate)

    def fetch(self, offset: int, shape: tuple[int, ...]) -> Channels:
        audio = np.empty(shape, np.float32)
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(audio.data)
        return audio


@dataclass(frozen=True)
class Spooled(Sound):
    """A decoded clip in a :class:`Spool`."""

    spool: Spool
    offset: int
    shape: tuple[int, ...]
    rate: int

    def channels(self, rate: int) -> Channels:
        return resample(self.spool.fetch(self.offset, self.shape), self.rate, rate)


class Derived(Sound):
    """A sound made from a ``source``, whose rate it keeps."""

    source: Sound

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", self.source.rate)


@dataclass(frozen=True)
class Mix(Derived):
    """A foreground mixed with a background. A background with fewer channels is repeated across them."""

    source: Sound
    background: Sound
    with_sox: bool = False

    def channels(self, rate: int) -> Channels:
        foreground, background = self.source.channels(rate), self.background.channels(rate)
        background = background[np.arange(len(foreground)) % len(background)]
        return np.stack([self._mix(*pair, rate) for pair in zip(foreground, background, strict=True)])

    def mono(self, rate: int) -> Samples:
        return self._mix(self.source.mono(rate), self.background.mono(rate), rate)

    def _mix(self, foreground: Samples, background: Samples, rate: int) -> Samples:
        return mix_with_sox(foreground, background, rate) if self.with_sox else mix(foreground, background)
