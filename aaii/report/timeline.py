"""Who called when: the page of a scan."""

from pathlib import Path

import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from aaii.errors import Problem
from aaii.report.figures import label_ticks, legend, panels
from aaii.report.page import COLOURS, gallery, write_page
from aaii.words import counted

_SPAN_FOR_HOURS_S = 3 * 3600


def write_timeline(
    path: Path, events: pd.DataFrame, effort: pd.DataFrame, notes: list[str], skipped: list[Problem], synthetic: bool
) -> None:
    """By the clock if every recording has a time, and otherwise with the recordings end to end."""
    who = events.best_match.where(events.decision != "unknown", "(unknown)")
    names, lengths = sorted(who.unique()), effort.groupby("path", sort=False).seconds.sum()
    with gallery(None, synthetic) as keep:
        figure, (axes,) = panels(1, min(9, 1.5 + 0.19 * len(names)))
        if len(events) and (events.time != "").all():
            when, label = pd.to_datetime(events.date + " " + events.time), "Recorder's clock"
            axes.xaxis.set_major_locator(locator := AutoDateLocator())
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        else:
            unit, name = (3600, "Hours") if lengths.sum() > _SPAN_FOR_HOURS_S else (60, "Minutes")
            when = (events.start + events.path.map(lengths.cumsum() - lengths)) / unit
            label = f"{name}, with the recordings end to end"
            axes.set_xlim(0, lengths.sum() / unit or 1)
        rows = pd.Index(names).get_indexer(who)
        for decision, colour in (("known", COLOURS[0]), ("unsure", COLOURS[1]), ("unknown", COLOURS[7])):
            axes.plot(
                when[events.decision == decision],
                rows[events.decision == decision],
                "|",
                color=colour,
                markersize=7,
                markeredgewidth=1.3,
                label=decision,
            )
        label_ticks(axes.yaxis, names or [""])
        axes.set(xlabel=label, ylim=(max(1, len(names)) - 0.4, -0.6))
        axes.grid(axis="y", linewidth=0.3)
        pictures = {"timeline": keep("timeline", legend(figure, axes))}
    counts = pd.crosstab(who.rename("animal"), events.decision).reset_index()
    hours = lengths.sum() / 3600
    summary = f"{counted(len(events), 'call')} in {counted(len(lengths), 'recording')}, {hours:.2f} hours in all."
    write_page(
        "timeline.html",
        path,
        figures=pictures,
        counts=counts,
        summary=summary,
        notes=notes,
        skipped=skipped,
        synthetic=synthetic,
    )
