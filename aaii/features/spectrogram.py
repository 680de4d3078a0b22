"""Short-time spectra and filter banks. Time is the first axis of every spectrogram."""

from functools import lru_cache

import numpy as np
from scipy import fft

from aaii.audio.read import Samples

_CACHED_SAMPLES = 300_000


@lru_cache
def window(size: int, constant: float) -> np.ndarray:
    """A periodic raised cosine: Hann for a ``constant`` of 0.5, Hamming for 0.54."""
    return (constant - (1 - constant) * np.cos(2 * np.pi * np.arange(size) / size)).astype(np.float32)


def frames(values: np.ndarray, size: int, hop: int) -> np.ndarray:
    """A view of a contiguous one-dimensional array as rows of ``size`` values, ``hop`` apart."""
    count = max(0, (len(values) - size) // hop + 1)
    return np.ndarray((count, size), values.dtype, values, strides=(hop * values.itemsize, values.itemsize))


def stft(samples: Samples, taper: np.ndarray, hop: int, extra: int = 0) -> np.ndarray:
    """Complex spectra of ``1 + len(samples) // hop + extra`` frames, centred on multiples of ``hop``, zero outside."""
    return fft.rfft(_centred(samples, len(taper), hop, extra) * taper, overwrite_x=True)


def _centred(samples: Samples, size: int, hop: int, extra: int) -> np.ndarray:
    ends = np.zeros(size // 2, np.float32), np.zeros(size - size // 2 + extra * hop, np.float32)
    return frames(np.concatenate([ends[0], samples, ends[1]], dtype=np.float32), size, hop)


def patches(spectrogram: np.ndarray, length: int, stride: int = 1) -> np.ndarray:
    """Runs of ``length`` frames, ``stride`` apart, each flattened into a row. Too short a spectrogram is padded."""
    if len(spectrogram) < length:
        spectrogram = np.pad(spectrogram, ((0, length - len(spectrogram)), (0, 0)))
    bands = spectrogram.shape[1]
    return frames(np.ascontiguousarray(spectrogram).ravel(), length * bands, stride * bands).copy()


@lru_cache
def mel_bank(rate: int, size: int, bands: int, low: float, high: float) -> np.ndarray:
    """Slaney's mel filters of equal area, shape (bins, bands): librosa's, without the second it takes to import."""
    step = np.log(6.4) / 27  # linear up to 1 kHz, which is 15 mel, and logarithmic above
    ends = [hz * 3 / 200 if hz < 1000 else 15 + np.log(hz / 1000) / step for hz in (low, high)]
    mels = np.linspace(ends[0], ends[1], bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    return (_triangles(edges, rate, size, 0) * 2 / (edges[2:] - edges[:-2])).astype(np.float32)


@lru_cache
def warped_bank(rate: int, size: int, bands: int, low: float, high: float, knee: float) -> np.ndarray:
    """Averaging filters, linear in frequency below ``knee`` and logarithmic above, none narrower than a bin."""
    bank = _triangles(np.geomspace(low + knee, high + knee, bands + 2) - knee, rate, size, rate / size)
    return (bank / bank.sum(axis=0)).astype(np.float32)


def _triangles(edges: np.ndarray, rate: int, size: int, narrowest: float) -> np.ndarray:
    offsets = np.fft.rfftfreq(size, 1 / rate)[:, None] - edges[1:-1]
    widths = np.maximum(np.diff(edges), narrowest)
    return np.maximum(0, np.minimum(1 + offsets / widths[:-1], 1 - offsets / widths[1:]))


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length one. A row of zeros stays so."""
    return rows / (np.sqrt(np.einsum("...i,...i", rows, rows))[..., None] + np.float32(1e-20))


def band_power(samples: Samples, size: int, hop: int, bank: np.ndarray) -> np.ndarray:
    """Power in each filter of ``bank``, from Hann frames, a cache's worth at a time."""
    framed, step = _centred(samples, size, hop, 0), max(1, _CACHED_SAMPLES // size)
    power = np.empty((len(framed), bank.shape[1]), np.float32)
    for start in range(0, len(framed), step):
        magnitude = np.abs(fft.rfft(framed[start : start + step] * window(size, 0.5), overwrite_x=True))
        np.matmul(np.square(magnitude, out=magnitude), bank, out=power[start : start + step])
    return power


def noise_floor(power: np.ndarray, quantile: float) -> np.ndarray:
    """A low quantile of each band, over the frames that are not digital silence."""
    ordered = power.T.copy()
    ordered.sort()
    silent = int(ordered[len(ordered) // 2].searchsorted(0, "right")) % len(power)
    return ordered[:, silent + int(quantile * (len(power) - silent))]
