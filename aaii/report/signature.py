"""Each animal's signature: its own spectrogram, coloured where covering the sound costs a recipe most."""

from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PatchCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from aaii.audio.sounds import Sound
from aaii.data.clips import Clips
from aaii.evaluation.covering import Box
from aaii.evaluation.signature import CALL_COLUMNS, COVER_COLUMNS
from aaii.features.band import Band
from aaii.report.figures import panels
from aaii.report.page import COLOURS
from aaii.report.spectrograms import shades

MOST_ANIMALS = 48
# The most evidence is this opaque a red, through which the spectrogram still shows.
_OPACITY = 0.6
_SCALE = LinearSegmentedColormap.from_list("evidence", ["white", (1, 1 - _OPACITY, 1 - _OPACITY)])


def signature_figure(signatures: pd.DataFrame, calls: Clips, band: Band) -> Figure:
    """A panel for each animal in one recipe's rows of signature.csv. ``calls`` are the foreground test."""
    animals = list(signatures.groupby("individual"))[:MOST_ANIMALS]
    figure, axes = panels(len(animals), 1.7 if len(animals) > 6 else 2.2, most=3)
    lowest, highest = signatures.cover_low_hz.min(), signatures.cover_high_hz.max()
    for panel, (name, parts) in zip(axes, animals, strict=True):
        sound = calls.sounds[int(parts.origin.iloc[0])]
        _draw(panel, sound, parts, replace(band, rate=sound.rate, low_hz=lowest, high_hz=min(highest, sound.rate / 2)))
        given = parts.best_match.iloc[0]
        panel.set_title(str(name)[:24] + ("" if given == name else f" (taken for {given[:14]})"), fontsize=8, pad=2)
    figure.supxlabel("Seconds", fontsize=8.5)
    figure.supylabel("kHz", fontsize=8.5)
    scale = figure.colorbar(ScalarMappable(cmap=_SCALE), ax=axes, location="top", shrink=0.4, aspect=25, ticks=[0, 1])
    scale.set_ticklabels(["no evidence", "the most in this call"])
    return figure


def _draw(panel: Axes, sound: Sound, parts: pd.DataFrame, band: Band) -> None:
    samples = sound.mono(band.rate)
    extent = 0, len(samples) / band.rate, band.low_hz / 1000, band.high_hz / 1000
    panel.imshow(shades(samples, band), origin="lower", aspect="auto", cmap="gray_r", extent=extent, vmin=0, vmax=1)
    evidence = parts.evidence.clip(lower=0).to_numpy()
    tints = [(1, 0, 0, _OPACITY * share) for share in evidence / (evidence.max() or 1)]
    covers = [_rectangle(Box(*box)) for box in parts[COVER_COLUMNS].to_numpy()]
    panel.add_collection(PatchCollection(covers, facecolors=tints, linewidths=0))
    call = _rectangle(Box(*parts[CALL_COLUMNS].iloc[0]))
    call.set(fill=False, edgecolor=COLOURS[0], linestyle="--", linewidth=0.9)
    panel.add_patch(call)
    panel.set(xlim=extent[:2], ylim=extent[2:])
    panel.locator_params(nbins=4)
    panel.tick_params(labelsize=7, length=2, pad=1.5)


def _rectangle(box: Box) -> Rectangle:
    return Rectangle((box.start, box.low_hz / 1000), box.end - box.start, (box.high_hz - box.low_hz) / 1000)
