"""The one audio reader. Audio is float32 in [-1, 1]: ``Samples`` is (time,), ``Channels`` is (channel, time)."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
import soundfile
import soxr

from aaii import limits
from aaii.errors import InputError

Samples = np.ndarray
Channels = np.ndarray

SUFFIXES = frozenset(
    {".wav", ".wave", ".rf64", ".w64", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".aifc"}
)
_LOSSY = frozenset({"MP3", "OGG"})
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "System Volume Information", "lost+found"})
_LARGEST_PIECE = 1 << 24
_BLOCK = 1 << 20
_LONGEST_HEADER = 4096


class AudioError(InputError):
    """Audio that cannot be used. The message leaves naming the file to the caller."""


class Recording:
    """An open audio file, read forwards in pieces. Lossy files are decoded once, from the start, and never sought."""

    def __init__(self, path: str | Path) -> None:
        self._file = _open(Path(path))
        self.rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.frames: int = self._file.frames
        self.lossy = self._file.format in _LOSSY
        self.compressed = self.lossy or self._file.format == "FLAC"
        self._held = np.empty((0, self.channels), np.float32)
        self._position = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._file.close()

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    @property
    def comment(self) -> str:
        return str(self._file.comment)

    def read(self, first: int, last: int) -> Channels:
        """Frames ``first`` to ``last``, fewer where the file ends. ``first`` must not decrease between calls."""
        try:
            # Plain samples are quicker to read again than to join to what is held.
            if first > self._position or (first < self._position and not self.compressed):
                self._skip_to(first)
            held = (
                self._held[len(self._held) - (self._position - first) :] if first < self._position else self._held[:0]
            )
            pieces = [held] if len(held) else []
            while self._position < last and len(piece := self._decode(min(last - self._position, _LARGEST_PIECE))):
                pieces.append(piece)
        except soundfile.SoundFileError as error:
            raise AudioError(f"is damaged or cut short after {self._position / self.rate:.1f} s ({error})") from error
        self._held = pieces[0] if len(pieces) == 1 else np.concatenate([held[:0], *pieces])
        return self._held[: last - first].T

    def windows(self, seconds: float, margin: float, start: float = 0.0) -> Iterator[tuple[float, Channels]]:
        """Yield pieces that begin ``seconds`` apart with ``margin`` more on each side, and the time each starts at."""
        step, extra = round(seconds * self.rate), round(margin * self.rate)
        for core in range(round(start * self.rate), self.frames, step):
            first = max(0, core - extra)
            audio = self.read(first, core + step + extra)
            if audio.shape[1] <= core - first:
                return
            yield first / self.rate, audio

    def _decode(self, frames: int) -> np.ndarray:
        if self._file.subtype == "PCM_16":  # libsndfile's own conversion to float is several times slower
            piece = np.multiply(self._file.read(frames, "int16", always_2d=True), 1 / 32768, dtype=np.float32)
        else:
            piece = self._file.read(frames, "float32", always_2d=True)
        self._position += len(piece)
        return piece

    def _skip_to(self, frame: int) -> None:
        if self.lossy:
            while self._position < frame and len(self._decode(min(frame - self._position, _BLOCK))):
                pass
        else:
            self._position = self._file.seek(min(frame, self.frames))
        self._held = self._held[:0]


def _open(path: Path) -> soundfile.SoundFile:
    try:
        file = soundfile.SoundFile(path)
    except (soundfile.SoundFileError, TypeError, UnicodeError) as error:
        if not path.is_file():
            raise AudioError("does not exist") from error
        if path.stat().st_size == 0:
            raise AudioError("is an empty file") from error
        reason = getattr(error, "error_string", str(error)).rstrip(".")
        raise AudioError(f"cannot be read as audio ({reason})") from error
    if file.frames == 0 and path.stat().st_size > _LONGEST_HEADER:
        fault = (
            "has a header that claims no audio, as when a recorder loses power; "
            "`sox --ignore-length IN.wav OUT.wav` recovers what it holds"
        )
    elif file.frames == 0:
        fault = "holds no audio"
    elif file.channels > limits.CHANNELS:
        fault = f"has {file.channels} channels, and the limit is {limits.CHANNELS}"
    elif file.samplerate > limits.SAMPLE_RATE:
        fault = f"is sampled at {file.samplerate} Hz, and the limit is {limits.SAMPLE_RATE}"
    else:
        return file
    file.close()
    raise AudioError(fault)


def _refuse(error: OSError) -> None:
    raise error  # os.walk would pass over a folder that it cannot read, and so drop its files silently


def visible_files(folder: Path) -> list[Path]:
    """Every file under ``folder`` in name order, less hidden ones such as macOS's ``._`` files."""
    found = []
    for parent, folders, files in os.walk(folder, onerror=_refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "$")) and name not in _SYSTEM_FOLDERS]
        found += [(*Path(parent).parts, name) for name in files if not name.startswith(".")]
    return [Path(*parts) for parts in sorted(found)]


def audio_files(sources: Sequence[Path]) -> list[Path]:
    """The files named, and the audio files under the folders named, each once."""
    found: list[Path] = []
    for source in sources:
        if source.is_dir():
            found += [path for path in visible_files(source) if path.suffix.lower() in SUFFIXES]
        elif not source.name.startswith("._"):
            found.append(source)
    return list(dict.fromkeys(found))


def resample(audio: np.ndarray, rate: int, target: int) -> np.ndarray:
    """Resample along the last axis."""
    if rate == target:
        return audio
    return soxr.resample(np.ascontiguousarray(audio.T), rate, target).T


def to_mono(audio: Channels) -> Samples:
    """Average the live channels, turning over any that opposes the loudest, so that none cancels another."""
    if len(audio) == 1:
        return audio[0]
    products = audio @ audio.T
    energy = products.diagonal()
    weights = np.where(products[energy.argmax()] < 0, -1, 1) * (energy > 0) / max(1, np.count_nonzero(energy))
    return weights.astype(np.float32) @ audio
