"""Find matched backgrounds: stretches of a call's own recording and channel in which nobody seems to call."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from aaii.data.load import load, stream
from aaii.data.manifest import Manifest
from aaii.features.band import measure_band
from aaii.features.voice import Encoder
from aaii.recipes.robust.views import default_views

_SHORTEST_SHARE = 0.7
_SPARE_CANDIDATES = 2
_SAMPLE = 150
# A stretch sounds like a call when it lies this far along the way from the usual background to some call,
# or to the average call.
_LIKE_A_CALL = 0.4


def find_backgrounds(
    calls: pd.DataFrame, marked: pd.DataFrame, seconds: Mapping[str, float], count: int, margin: float
) -> tuple[pd.DataFrame, int]:
    """Up to ``count`` backgrounds for each call, ``margin`` clear of all that is ``marked``; and how many were passed
    over.
    """
    candidates = _candidates(calls, marked, seconds, count + _SPARE_CANDIDATES, margin)
    if candidates.empty:
        return candidates, 0
    likeness = _likeness(calls, candidates)
    quiet = candidates[likeness < _LIKE_A_CALL]
    return quiet[quiet.groupby("call").cumcount() < count].drop(columns="call"), int((likeness >= _LIKE_A_CALL).sum())


def _candidates(
    calls: pd.DataFrame, marked: pd.DataFrame, seconds: Mapping[str, float], rounds: int, margin: float
) -> pd.DataFrame:
    """In each round every call takes the nearest free stretch of its own length, so none overlap within a channel."""
    found = []
    spans = {file: rows.sort_values("start") for file, rows in marked.groupby("file")}
    for (file, _), own in calls.groupby(["file", "channel"]):
        lows = np.r_[0, np.maximum.accumulate(spans[file].end.to_numpy()) + margin]
        highs = np.minimum(np.r_[spans[file].start.to_numpy() - margin, np.inf], seconds[file])
        for turn in range(rounds):
            for call, start, end in zip(own.index, own.start, own.end, strict=True):
                fits = highs - lows >= _SHORTEST_SHARE * (end - start)
                if not fits.any():
                    continue
                # Calls take the earlier and the later side in turn when the two are equally near.
                distance = np.maximum(lows - end, start - highs) + 1e-6 * (lows > start) * (-1) ** (call + turn)
                gap = np.where(fits, distance, np.inf).argmin()
                length = min(end - start, highs[gap] - lows[gap])
                if lows[gap] > start:
                    first, lows[gap] = lows[gap], lows[gap] + length
                else:
                    first = highs[gap] = highs[gap] - length
                found.append((call, round(max(first, 0), 6), round(first + length, 6)))
    origin = [call for call, _, _ in found]
    rows = calls.loc[origin].assign(call=origin, start=[row[1] for row in found], end=[row[2] for row in found])
    return rows.assign(kind="background", label="", call_type="").reset_index(drop=True)


def _likeness(calls: pd.DataFrame, candidates: pd.DataFrame) -> np.ndarray:
    """From 0 for the usual background to 1 for a call; NaN for a stretch that is silent or unreadable."""
    heard, quiet = (
        load(Manifest(part, part))[0]
        for part in (rows.sample(min(len(rows), _SAMPLE), random_state=0) for rows in (calls, candidates))
    )
    likeness = np.full(len(candidates), np.nan)
    if not len(heard) or not len(quiet):
        return likeness
    band = measure_band(heard.sounds, quiet.sounds, 0)
    name, view = next(iter(default_views(band).items()))
    # Coarse, and coarser for few calls, so that it learns the species and not these renditions.
    encoder = Encoder.learn(
        (heard + quiet[: len(heard) // 2 + 1]).sounds,
        band,
        {
            name: replace(
                view,
                bands=24,
                frames=view.frames // 2,
                components=min(48, 6 + len(heard)),
                centroids=min(256, 16 + 4 * len(heard)),
            )
        },
        0,
    )
    order, blocks, _ = stream(Manifest(candidates, candidates), encoder.embed, "Listening to backgrounds")
    stretches = np.concatenate(blocks)
    spoken = encoder.embed(heard.sounds)
    distance = np.linalg.norm(stretches - spoken.mean(axis=0), axis=1)
    usual = stretches[distance >= np.median(distance)].mean(axis=0)
    ways, average = spoken - usual, spoken.mean(axis=0) - usual
    lengths = np.vecdot(ways, ways)
    ways = np.vstack(
        [ways / np.maximum(lengths, np.median(lengths) + 1e-9)[:, None], average / (average @ average + 1e-9)]
    )
    likeness[order] = ((stretches - usual) @ ways.T).max(axis=1)
    return likeness
