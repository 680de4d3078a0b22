"""The page on which a person checks a census."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from aaii.data.load import load
from aaii.data.manifest import Manifest
from aaii.errors import Problem
from aaii.features.band import Band
from aaii.parallel import each
from aaii.report.figures import panels
from aaii.report.page import gallery, write_page
from aaii.report.spectrograms import Specimen, clip_caption

_MOST_POINTS, _MOST_GROUPS, _MOST_NAMED = 1_500, 60, 60


def write_census_page(
    path: Path, calls: Manifest, table: pd.DataFrame, points: np.ndarray, band: Band, headline: str, notes: list[str],
    skipped: list[Problem], synthetic: bool,
) -> None:  # fmt: skip
    """A map, and for each group, least distinct first, its two most doubtful and two most typical clips."""
    groups = table.groupby("cluster").margin.agg(["mean", "size"]).sort_values("mean")
    chosen = {}
    for name in groups.index[:_MOST_GROUPS]:
        ordered = table.margin[table.cluster == name].sort_values(kind="stable").index
        chosen[name] = list(dict.fromkeys([*ordered[:2], *ordered[-2:]]))
    wanted = sorted(row for rows in chosen.values() for row in rows)
    clips = load(calls.where(np.isin(np.arange(len(table)), wanted)))[0]

    def specimen(at: int) -> Specimen:
        return Specimen.of(
            clips.sounds[at],
            f"Row {wanted[at] + 2}: {clip_caption(clips.table.iloc[at])}, margin {table.margin[wanted[at]]:.2f}",
            band,
        )

    specimens = dict(zip(wanted, each(specimen, range(len(wanted)), "Page"), strict=True))
    sheets = [
        {
            "name": name or "Unassigned", "size": groups["size"][name], "specimens": [specimens[row] for row in rows],
            "match": " ".join(table.loc[rows[0]].get(["best_match", "decision"], [])),
        }
        for name, rows in chosen.items()
    ]  # fmt: skip
    with gallery(None, synthetic) as keep:
        pictures = {"map": keep("map", _map(points, table.cluster.to_numpy(str)))}
    write_page(
        "census.html",
        path,
        headline=headline,
        notes=notes,
        figures=pictures,
        sheets=sheets,
        hidden=len(groups) - len(sheets),
        skipped=skipped,
        synthetic=synthetic,
    )


def _map(points: np.ndarray, cluster: np.ndarray) -> Figure:
    _, first, sizes = np.unique(points, axis=0, return_index=True, return_counts=True)
    shown = np.random.default_rng(0).permutation(len(first))[:_MOST_POINTS]
    points, cluster = points[first[shown]], cluster[first[shown]]
    flat = np.pad(points, ((0, 0), (0, 2)))[:, :2]
    if len(points) > 4:
        flat = TSNE(perplexity=min(20, (len(points) - 1) / 3), max_iter=500, random_state=0).fit_transform(points)
    figure, (axes,) = panels(1, 4.6)
    names = np.unique(cluster)
    for number, name in enumerate(names):
        own = cluster == name
        axes.scatter(
            flat[own, 0],
            flat[own, 1],
            s=8 * np.sqrt(sizes[shown][own]),
            color=colormaps["tab20"](number % 20) if name else "black",
            marker="o" if name else "x",
            linewidths=0.6,
        )
        if name and len(names) <= _MOST_NAMED:
            axes.annotate(
                name.removeprefix("group"),
                tuple(np.median(flat[own], axis=0)),
                (6, 5),
                textcoords="offset points",
                weight="bold",
            )
    axes.set_axis_off()
    return figure
