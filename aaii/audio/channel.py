"""What the path from animal to microphone does to a sound: colour, reverberation and level.

Each random effect takes audio with time on the last axis, its rate and a generator, and keeps the length.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

Effect = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]


def equalise(audio: np.ndarray, gains_db: np.ndarray) -> np.ndarray:
    """Filter by gains at points evenly spaced in the square root of frequency, from zero to half the rate."""
    size = fft.next_fast_len(audio.shape[-1], real=True)
    spectrum = fft.rfft(audio, size)
    curve = np.interp(np.sqrt(np.linspace(0, 1, spectrum.shape[-1])), np.linspace(0, 1, len(gains_db)), gains_db)
    spectrum *= np.exp((curve * np.log(10) / 20).astype(np.float32))
    return fft.irfft(spectrum, size)[..., : audio.shape[-1]]


def reverberate(audio: np.ndarray, rate: int, decay_s: float, wet: float, rng: np.random.Generator) -> np.ndarray:
    """Add a diffuse tail that falls 60 dB in ``decay_s``, with ``wet`` times the direct sound's amplitude."""
    taps = max(2, round(decay_s * rate))
    response = rng.standard_normal(taps, np.float32) * np.exp(np.linspace(0, -3 * np.log(10), taps, dtype=np.float32))
    response *= wet / np.linalg.norm(response)
    response[0] += 1
    response /= np.sqrt(1 + wet**2)
    size = fft.next_fast_len(audio.shape[-1] + taps, real=True)
    return fft.irfft(fft.rfft(audio, size) * fft.rfft(response, size), size)[..., : audio.shape[-1]]


def colour(audio: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Another microphone or vegetation: a smooth random filter, 6 dB in standard deviation."""
    return equalise(audio, rng.normal(0, 6, 16))


def reverberation(audio: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Another habitat: 0.1 to 0.8 s of reverberation, from 12 dB below the direct sound to 6 dB above it."""
    return reverberate(audio, rate, rng.uniform(0.1, 0.8), 10 ** rng.uniform(-0.6, 0.3), rng)


def level(audio: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Another gain setting: 6 to 20 dB quieter."""
    return audio * np.float32(10 ** rng.uniform(-1, -0.3))


EFFECTS: dict[str, Effect] = {"colour": colour, "reverberation": reverberation, "level": level}
