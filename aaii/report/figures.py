"""Figures of an evaluation or a study. Each takes tables and gives a figure, 7 inches wide for a journal page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aaii.evaluation.intervals import Estimates
from aaii.evaluation.open_set import curve
from aaii.evaluation.trials import Outcome
from aaii.report.page import COLOURS

WIDTH = 7.0
_MARKERS = "osD^v<>P"
_MOST_LABELS = 40
_TESTS = {
    "foreground": "calls",
    "adversarial": "over another's\nbackground",
    "transplant": "calls\ntransplanted",
    "background": "backgrounds\nalone",
    "own_noise": "own noise\nalone",
}
_MOST_COUNTS_SHOWN = 25


def panels(count: int, height: float, most: int = 3, **options: Any) -> tuple[Figure, list[Axes]]:
    """``count`` axes in rows of at most ``most``."""
    columns = min(count, most)
    figure = Figure((WIDTH, height * -(-count // columns)))
    axes = list(figure.subplots(-(-count // columns), columns, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def dots(axes: Axes, table: pd.DataFrame, x: str, series: str, joined: bool = False) -> None:
    """Values with their intervals, a colour for each series, side by side at each level of ``x``."""
    levels, names = list(table[x].unique()), list(table[series].unique())
    for number, name in enumerate(names):
        rows = table[table[series] == name]
        at = np.array([levels.index(level) for level in rows[x]]) + (number - (len(names) - 1) / 2) * min(
            0.16, 0.7 / len(names)
        )
        style: dict[str, Any] = {"color": COLOURS[number % len(COLOURS)], "linewidth": 0.9}
        axes.vlines(at, rows.ci_low, rows.ci_high, alpha=0.6, **style)
        axes.plot(
            at,
            rows.value,
            marker=_MARKERS[number % 8],
            markersize=4,
            linestyle="-" if joined else "",
            label=f" {name}",
            **style,
        )
    label_ticks(axes.xaxis, levels)
    axes.set_xlim(-0.5, len(levels) - 0.5)
    axes.grid(axis="y", linewidth=0.3)


def label_ticks(axis: Any, labels: Sequence[object], **style: Any) -> None:
    """Name the positions 0, 1, 2..., thinned and turned where they would collide."""
    step = -(-len(labels) // _MOST_LABELS)
    shown = [str(label)[:32] for label in labels[::step]]
    crowded = axis.axis_name == "x" and len(shown) * max(len(line) for text in shown for line in text.split("\n")) > 60
    axis.set_ticks(range(0, len(labels), step), shown, **({"rotation": 90} if crowded else {}) | style)


def legend(figure: Figure, axes: Axes) -> Figure:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(4, len(labels)))
    return figure


def chance(axes: Axes, level: float = 0.5) -> None:
    axes.axhline(level, color="grey", linestyle="--", linewidth=0.8)


def probes(results: pd.DataFrame) -> Figure:
    errors = results[(results.test == "adversarial") & (results.metric == "rmse")]
    figure, axes = panels(1, 2.9) if errors.empty else panels(2, 2.9, width_ratios=[5, 1])
    aucs = pd.concat(
        [
            results[(results.test == test) & (results.metric == "auc")].assign(test=label)
            for test, label in _TESTS.items()
        ]
    )
    dots(axes[0], aucs, "test", "recipe")
    axes[0].tick_params(axis="x", rotation=0)
    chance(axes[0])
    axes[0].set_ylabel("AUC (macro)")
    if not errors.empty:
        dots(axes[1], errors.assign(test=_TESTS["adversarial"]), "test", "recipe")
        axes[1].set(ylabel="RMSE of the probabilities", ylim=(0, None))
    return legend(figure, axes[0])


def roc(outcomes: Sequence[Outcome]) -> Figure:
    from sklearn.metrics import roc_curve

    tests = [test for test in _TESTS if test in outcomes[0].trials]
    figure, axes = panels(len(tests), 2.6 if len(tests) > 3 else 3, most=2 if len(tests) == 4 else 3)
    for panel, test in zip(axes, tests, strict=True):
        for outcome in outcomes:
            answers = outcome.trials[test].answers
            own = np.arange(answers.probabilities.shape[1]) == answers.truth[:, None]
            panel.plot(
                *roc_curve(own.ravel(), answers.probabilities.ravel())[:2], linewidth=1.2, label=f" {outcome.recipe}"
            )
        panel.plot([0, 1], [0, 1], color="grey", linestyle="--", linewidth=0.8)
        panel.set(title=_TESTS[test], xlabel="False positive rate", ylabel="True positive rate")
    return legend(figure, axes[0])


def confusion(counts: pd.DataFrame, title: str) -> Figure:
    """A matrix of counts, true animals down and names given across, shaded by the share of each row."""
    figure, (axes,) = panels(1, min(6.6, 3 + 0.2 * len(counts)))
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
    image = axes.imshow(shares, vmin=0, vmax=1, cmap="Blues", interpolation="none", aspect="auto")
    if counts.shape[1] <= _MOST_COUNTS_SHOWN:
        for row, column in np.argwhere(shares > 0):
            ink = "white" if shares[row, column] > 0.55 else "black"
            axes.text(
                column, row, counts.iat[row, column], ha="center", va="center", fontsize=7, color=ink, in_layout=False
            )
    label_ticks(axes.xaxis, list(counts.columns))
    label_ticks(axes.yaxis, list(counts.index))
    axes.set(title=title[-60:], xlabel="Name given", ylabel="Animal")
    figure.colorbar(image, ax=axes, shrink=0.6, label="Share of the row")
    return figure


def by_group(table: pd.DataFrame, x: str, label: str, metric: str = "Accuracy", joined: bool = False) -> Figure:
    figure, (axes,) = panels(1, 2.7)
    dots(axes, table, x, "recipe", joined)
    axes.set(xlabel=label, ylabel=metric, ylim=(-0.03, 1.03))
    return legend(figure, axes)


def open_set(outcomes: Sequence[Outcome], estimates: Mapping[str, Estimates], promised: float) -> Figure:
    figure, (axes,) = panels(1, 3.2)
    for outcome in outcomes:
        points, own = curve(outcome), estimates[outcome.recipe]
        (line,) = axes.step(points.strangers_accepted, points.known_named, where="post", label=f" {outcome.recipe}")
        if ("strangers", "accepted") in own:
            axes.plot(
                own["strangers", "accepted"].value,
                own["foreground", "accepted_and_right"].value,
                "o",
                color=line.get_color(),
            )
    axes.axvline(promised, color="grey", linestyle="--", linewidth=0.8)
    axes.set(xlabel="Strangers' calls accepted", ylabel="Known calls accepted and named right", ylim=(0, 1.02))
    return legend(figure, axes)


def by_scenario(results: pd.DataFrame, tests: Sequence[str], metric: str) -> Figure:
    """A panel for each test, and a line across the recipes for each scenario (the paper's Figures 4 to 7)."""
    figure, axes = panels(len(tests), 3.6, sharey=True)
    for panel, test in zip(axes, tests, strict=True):
        rows = results[(results.test == test) & (results.metric == metric)]
        dots(
            panel,
            rows.assign(recipe=rows.recipe.str.removeprefix("paper-")),
            "recipe",
            "scenario",
            joined=rows.recipe.nunique() == 2,
        )
        panel.set_title(_TESTS[test].replace("\n", " "))
        if metric == "auc":
            chance(panel)
    axes[0].set_ylabel(metric.upper())
    return legend(figure, axes[0])
