"""The figures and tables of Martin and others (2022), for one network's frame results."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aaii.evaluation.frames import Excerpt, FrameResults
from aaii.features.spectrogram import band_power, warped_bank
from aaii.recipes.frames import FEWEST_FRAMES, LEAD, SEXES, clear_lead, runs
from aaii.report import figures
from aaii.report.page import COLOURS


def frame_section(name: str, results: FrameResults, keep: Callable[[str, Figure], str]) -> dict[str, Any]:
    """What the template's ``frame_results`` shows."""
    drawn = {"thresholds": _thresholds(results.curves)}
    by_animal = pd.DataFrame()
    if not results.cleaning.empty:
        drawn |= {"cleaning": _cleaning(results.cleaning)}
    if not results.confusion.empty:
        counts = results.confusion
        drawn |= {"confusion": figures.confusion(counts, "Frames")}
        right = pd.Series([counts.loc[animal, animal] for animal in counts.index], counts.index)
        by_animal = pd.DataFrame(
            {
                "frames": counts.sum(axis=1),
                "precision": right / counts.sum()[counts.index],
                "recall": right / counts.sum(axis=1),
            }
        )
    if {"detection", "identity"} <= results.excerpt.scores.keys():
        drawn |= {"excerpt": _excerpt(results.excerpt, results.classes)}
    table = pd.DataFrame(
        [
            (test.removeprefix("frames_"), metric.replace("_", " "), value)
            for (test, metric), value in results.figures.items()
        ],
        columns=["task", "metric", "value"],
    )
    pictures = {part: keep(f"{name}-{part}", figure) for part, figure in drawn.items()}
    return {
        "name": name,
        "table": table,
        "by_animal": by_animal.rename_axis("animal").reset_index(),
        "figures": pictures,
    }


def _thresholds(curves: pd.DataFrame) -> Figure:
    figure, axes = figures.panels(curves.task.nunique(), 2.5, most=4, sharey=True)
    for panel, (task, rows) in zip(axes, curves.groupby("task", sort=False), strict=True):
        for measure in ("precision", "recall", "retained"):
            panel.plot(rows.threshold, rows[measure], label=measure)
        panel.set(title=task, xlabel="Threshold", ylim=(0, 1.02))
    return figures.legend(figure, axes[0])


def _cleaning(steps: pd.DataFrame) -> Figure:
    labels = {
        "shortest": ("Shortest detection kept (frames)", FEWEST_FRAMES),
        "lead": ("Best score over second, at least", LEAD),
    }
    figure, axes = figures.panels(steps.step.nunique(), 2.5)
    for panel, (step, rows) in zip(axes, steps.groupby("step", sort=False), strict=True):
        for measure, line in rows.groupby("measure"):
            panel.plot(line.setting, line.value, label=measure)
        panel.axvline(labels[step][1], color="grey", linestyle="--", linewidth=0.8)
        panel.set(xlabel=labels[step][0], ylim=(0, 1.02))
        panel.legend(fontsize="small")
    return figure


def _excerpt(excerpt: Excerpt, classes: np.ndarray) -> Figure:
    sound, scores = excerpt.sound, excerpt.scores
    samples, heard = sound.mono(sound.rate), np.zeros(len(excerpt.active), bool)
    seconds = len(samples) / sound.rate
    for first, last in runs(scores["detection"][:, 0] >= excerpt.threshold):
        heard[first:last] = True
    named = np.where(heard & clear_lead(scores["identity"]), scores["identity"].argmax(axis=1), -1)
    rows = {"any call": (excerpt.active.any(axis=1), heard)}
    rows |= {
        sex: (excerpt.sex[:, at], heard & (scores["sex"].argmax(axis=1) == at))
        for at, sex in enumerate(SEXES)
        if "sex" in scores
    }
    rows |= {
        str(name): (excerpt.active[:, at], named == at)
        for at, name in enumerate(classes)
        if excerpt.active[:, at].any() or (named == at).any()
    }
    figure = Figure((figures.WIDTH, 2.6 + 0.25 * len(rows)))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[8, len(rows)])
    levels = np.log(
        band_power(
            np.diff(samples, prepend=0), 1024, 512, warped_bank(sound.rate, 1024, 80, 100, sound.rate / 2.1, 700)
        ).T
        + 1e-12
    )
    top.imshow(levels, origin="lower", aspect="auto", cmap="gray_r", extent=(0, seconds, 0, 80), vmin=np.median(levels))
    top.set_ylabel("Mel band")
    for row, pair in enumerate(rows.values()):
        for offset, on, colour, label in zip(
            (-0.4, 0), pair, (COLOURS[7], COLOURS[0]), ("annotated", "predicted"), strict=True
        ):
            bars = [(first, last - first) for first, last in runs(on, 1) * seconds / len(heard)]
            bottom.broken_barh(bars, (row + offset, 0.38), color=colour, label=label if row == 0 else None)
    figures.label_ticks(bottom.yaxis, list(rows))
    bottom.set(xlabel="Seconds", ylim=(len(rows) - 0.5, -0.5))
    return figures.legend(figure, bottom)
