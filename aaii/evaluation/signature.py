"""Where in a call its animal's identity lies, found by covering one part of it at a time."""

from itertools import pairwise, product

import numpy as np
import pandas as pd

from aaii.data.clips import Clips
from aaii.evaluation.covering import Box, PartCovered, call_box, sounding
from aaii.evaluation.resynthesis import Separator
from aaii.features.separation import Separation
from aaii.parallel import each

COVER_COLUMNS = [f"cover_{name}" for name in Box._fields]
CALL_COLUMNS = [f"call_{name}" for name in Box._fields]
_CANDIDATES = 8
_TIMES_IN_CALL, _BANDS_IN_CALL = 7, 4
# Outside the call there are two bands on either side, which reach this many times higher and lower.
_REACH = 2.0
# Covering steady noise with steady noise shows nothing, so a part must have this share of its cells sounding.
_LEAST_SOUNDING = 0.004
_SMALLEST_PROBABILITY = 1e-8
# Without this, the standard score of the likelier of two animals would always be one.
_LEAST_VARIANCE = 0.1


def covered_in_turn(calls: Clips, separate: Separator, hertz: tuple[float, float], rng: np.random.Generator) -> Clips:
    """One clear call of each animal, once for each part of it, with that part and its surround covered.

    The columns ``cover_…`` say which part, and ``call_…`` where the call is. No recipe has a say in the choice.
    """

    def clearest(rows: np.ndarray) -> tuple[int, Box, list[Box]]:
        at = max(rows, key=lambda at: _clarity(Separation.at_working_rate(calls.sounds[at], separate.band)))
        sound = calls.sounds[at]
        clip = Separation.of(sound.mono(sound.rate), sound.rate, separate.band)
        call = call_box(clip, hertz)
        return at, call, _parts(clip, call)

    animals = [rows for _, rows in sorted(calls.table.groupby("individual").indices.items())]
    origins, sounds, boxes = [], [], []
    for at, call, parts in each(clearest, [rng.permutation(rows)[:_CANDIDATES] for rows in animals]):
        origins += [at] * len(parts)
        sounds += [PartCovered(calls.sounds[at], separate, _with_surround(part, call)) for part in parts]
        boxes += [(*part, *call) for part in parts]
    return Clips(calls[origins].table.join(pd.DataFrame(boxes, columns=COVER_COLUMNS + CALL_COLUMNS).round(5)), sounds)


def _clarity(clip: Separation) -> float:
    """How far the loudest cells of the band stand above the noise."""
    return float(np.quantile((clip.smoothed / clip.noise)[:, clip.in_band], 0.99))


def _parts(clip: Separation, call: Box) -> list[Box]:
    """A grid over the call and what surrounds it, less the parts in which nothing sounds."""
    times = np.unique([0, *np.linspace(call.start, call.end, _TIMES_IN_CALL + 1), (clip.length + 1) / clip.rate])
    outwards = np.array([np.sqrt(_REACH), _REACH])
    edges = [
        *(call.low_hz / outwards),
        *np.geomspace(call.low_hz, call.high_hz, _BANDS_IN_CALL + 1),
        *(call.high_hz * outwards),
    ]
    bands = np.unique(np.minimum(edges, clip.rate / 2))
    grid = [Box(*time, *band) for time, band in product(pairwise(times), pairwise(bands))]
    heard = sounding(clip)
    return [part for part in grid if (own := heard[part.cells(clip)]).sum() > _LEAST_SOUNDING * own.size] or grid


def _with_surround(part: Box, call: Box) -> Box:
    """A part and some of its neighbours, so that a note which lies across the grid's lines is still covered."""
    seconds = (call.end - call.start) / _TIMES_IN_CALL / 2
    ratio = (call.high_hz / call.low_hz) ** (1 / _BANDS_IN_CALL / 4)
    return Box(part.start - seconds, part.end + seconds, part.low_hz / ratio, part.high_hz * ratio)


def signature_table(table: pd.DataFrame, truth: np.ndarray, covered: np.ndarray, plain: np.ndarray) -> pd.DataFrame:
    """For each row of :func:`covered_in_turn`, the ``evidence`` in its part.

    That is how far covering it lowers the right animal's log probability, as a standard score among all the animals'.
    Covering a note that every animal shares makes a recipe less sure of every name, and leaves that score alone.
    ``covered`` and ``plain`` are the probabilities with and without the cover.
    """
    everything = np.concatenate([covered, plain])
    # A forest gives some animals no votes at all, which is not infinitely far below one vote.
    least = everything[everything > _SMALLEST_PROBABILITY].min()
    own = np.arange(covered.shape[1]) == truth[:, None]

    def standing(probabilities: np.ndarray) -> np.ndarray:
        logs = np.log(probabilities + least)
        return (logs[own] - logs.mean(axis=1)) / np.sqrt(logs.var(axis=1) + _LEAST_VARIANCE)

    return table[["individual", "path", "start", "end", "origin", *COVER_COLUMNS, *CALL_COLUMNS]].assign(
        evidence=standing(plain) - standing(covered)
    )
