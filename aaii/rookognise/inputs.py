"""The network's input (section 2.2): mel power of shape (channels, 80 bands, frames), 80 frames a second."""

import numpy as np

from aaii.audio.read import Channels
from aaii.errors import InputError
from aaii.features.spectrogram import mel_bank, stft, window

RATE, FRAME, HOP, BANDS = 48_000, 2_400, 600, 80
CHANNELS, FRAMES = 6, 800
FRAME_RATE = RATE // HOP


def mel_power(audio: Channels) -> np.ndarray:
    """Pre-emphasis, then 50 ms Hamming frames at 75% overlap. Frame t is centred on t / 80 s."""
    if len(audio) > CHANNELS:
        raise InputError(
            f"Rookognise takes up to {CHANNELS} channels, and a recording has {len(audio)}. Choose one with 'channel'."
        )
    emphasised = np.diff(audio, prepend=audio[:, :1])
    bank, count = mel_bank(RATE, FRAME, BANDS, 0.0, RATE / 2), max(1, -(-audio.shape[1] // HOP))
    return np.stack([(np.abs(stft(samples, window(FRAME, 0.54), HOP)[:count]) ** 2 @ bank).T for samples in emphasised])


def padded(power: np.ndarray, frames: int = FRAMES) -> np.ndarray:
    """Zeros at the end of the channels and of time, as in the paper."""
    return np.pad(power, ((0, CHANNELS - len(power)), (0, 0), (0, frames - power.shape[2])))
