"""Find calls in a stretch of recording: propose places cheaply, then put each to the detector and the identifier."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.special import expit

from aaii.audio.read import Channels, Samples
from aaii.audio.sounds import Waveform
from aaii.features.band import Band
from aaii.features.spectrogram import noise_floor
from aaii.features.voice import Encoder, compress, frame_and_hop, pool, power, totals
from aaii.recipes.frames import runs
from aaii.recipes.interface import Call, Prediction, softmax
from aaii.recipes.robust.embedding import EmbeddingRecipe

THRESHOLD = 0.9
_PROPOSED = 0.5
_STEPS_PER_WINDOW = 8
_WINDOWS_PER_FLOOR = 2
_ONSET_DEVIATIONS = 6


def find_calls(recipe: EmbeddingRecipe, encoder: Encoder, audio: Channels, threshold: float | None) -> list[Call]:
    """``audio`` is at the recipe's working rate. The channels that hear a call best decide its name."""
    band, threshold = recipe.band_, THRESHOLD if threshold is None else threshold
    live = [at for at, samples in enumerate(audio) if samples.any()]
    if not live or audio.shape[1] < band.clip_s * band.rate / 4:
        return []
    audio = np.ascontiguousarray(audio if len(live) == len(audio) else audio[live])
    calls = []
    for first, last in (
        _onsets(audio, band) if band.tight else _windows(recipe, encoder, audio, min(threshold, _PROPOSED))
    ):
        heard = recipe.predict([Waveform(samples[first:last], band.rate) for samples in audio])
        detection = np.where(audio[:, first:last].any(axis=1), np.asarray(heard.detection), 0)
        if detection.max() >= threshold:
            weights = (detection**2 / (detection**2).sum())[None]
            pooled = Prediction(
                softmax(weights @ np.log(heard.probabilities + 1e-4)),
                weights @ heard.scores,
                detection.max(keepdims=True),
            )
            calls.append(Call(first / band.rate, last / band.rate, 1 + live[detection.argmax()], pooled))
    return calls


def _windows(recipe: EmbeddingRecipe, encoder: Encoder, audio: Channels, lowest: float) -> list[tuple[int, int]]:
    """For loose clips: the peaks of the detector over a sliding window as long as a training clip."""
    band, hop = recipe.band_, frame_and_hop(recipe.band_)[1]
    length = round(band.clip_s * band.rate)
    if audio.shape[1] < 1.5 * length or recipe.detector_ is None:
        return [(0, audio.shape[1])]
    # Every third patch is enough to find a call, though not to name it.
    views = {name: replace(view, stride=3 * view.stride) for name, view in encoder.views.items()}
    stride = int(np.lcm.reduce([view.stride for view in views.values()]))
    step = stride * max(1, round(length / hop / _STEPS_PER_WINDOW / stride))
    steps, span = audio.shape[1] // hop // step, max(1, round(length / hop / step))

    activity = np.zeros(1 + audio.shape[1] // hop)

    def logits(samples: Samples) -> np.ndarray:
        parts = []
        for name, view in views.items():
            levels = power(samples, band, view.bands)
            for piece in np.array_split(levels, max(1, len(samples) // (_WINDOWS_PER_FLOOR * length))):
                compress(piece, view)
            activity[:] += levels.mean(axis=1)
            matches = encoder.codebooks[name].matches(np.pad(levels, ((view.frames // 2, view.frames), (0, 0))), view)
            blocks = totals(matches[: steps * step // view.stride].reshape(steps, step // view.stride, -1))
            parts.append(pool(np.moveaxis(sliding_window_view(blocks, min(span, steps), axis=1), -1, 2)))
        return recipe.detector_(recipe.scaler_(np.hstack(parts)))  # type: ignore[misc]

    scores = np.stack([logits(samples) for samples in audio])
    # The detector is level while the whole call is in the window, so smoothing finds the middle of that plateau.
    middle = uniform_filter1d(
        np.maximum(scores, 0).mean(axis=0) + 1e-3 * scores.max(axis=0), span // 2 | 1, mode="nearest"
    )
    peaks = (middle == maximum_filter1d(middle, 2 * (3 * span // 4) + 1, mode="nearest")) & (
        expit(scores.max(axis=0)) >= lowest
    )
    starts = [hop * _centred(activity, at * step, length // hop) for at in runs(peaks, 1)[:, 0]]
    return [(start, min(start + length, audio.shape[1])) for start in starts]


def _centred(activity: np.ndarray, start: int, length: int) -> int:
    """Move a window until the sound in it lies in its middle, as a person would cut it."""
    for _ in range(2):
        inside = activity[start : start + length]
        middle = np.average(np.arange(len(inside)), weights=inside - inside.min() + 1e-9)
        start = int(np.clip(start + round(middle - len(inside) / 2), 0, max(0, len(activity) - 1 - length)))
    return start


def _onsets(audio: Channels, band: Band) -> list[tuple[int, int]]:
    """For tight clips, whose features know no quiet frames: the runs that stand out of the noise on any channel."""
    hop = frame_and_hop(band)[1]
    usual = max(2, round(band.clip_s * band.rate / hop))
    loud = np.zeros(1 + audio.shape[1] // hop, bool)
    for samples in audio:
        levels = power(samples, band, 32)
        rise = uniform_filter1d(
            np.log1p(levels / (4 * noise_floor(levels, 0.3) + 1e-30)).mean(axis=1), max(1, usual // 8)
        )
        low, usual_level = np.quantile(rise, [0.07, 0.3])  # about a standard deviation apart in steady noise
        loud |= rise > usual_level + _ONSET_DEVIATIONS * (usual_level - low) + 0.02
    for first, last in runs(~loud, 1)[1:-1]:
        loud[first:last] = last - first < usual // 6
    spans = []
    for first, last in runs(loud, max(1, usual // 8)):
        pad = max(0, usual - (last - first)) // 2
        spans.append((max(0, first - pad) * hop, min((last + pad) * hop, audio.shape[1])))
    return [(first, last) for first, last in spans if last > first]
