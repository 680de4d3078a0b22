"""What an evaluation found, and the files that it is written as."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from aaii.data.table import write_table
from aaii.errors import Problem
from aaii.evaluation.judgement import Judgement
from aaii.evaluation.probes import Design
from aaii.evaluation.transfer import POOL_SIZES
from aaii.evaluation.trials import Outcome
from aaii.features.band import Band, measure_band
from aaii.report import figures, manuscript
from aaii.report.frames import frame_section
from aaii.report.page import gallery, write_page
from aaii.report.signature import MOST_ANIMALS, signature_figure
from aaii.report.spectrograms import Specimen, clip_caption
from aaii.statistics.models import Fit, fits_table

FILES = (
    "report.html", "run.json", "verdicts.csv", "results.csv", "predictions.csv", "by_group.csv", "comparisons.csv",
    "confusions.csv", "signatures.csv", "statistics.csv", "learning_curve.csv", "clips.csv",
)  # fmt: skip
_GROUPS = {
    "individual": "Animal",
    "date": "Date",
    "days_since_training": "Days since training",
    "distance_m": "Distance (m)",
    "call_type": "Call type",
}
_CLIPS_FOR_BAND = 20


@dataclass(frozen=True)
class Evaluation(Judgement):
    """The result of :func:`aaii.evaluate` or :func:`aaii.score`. The tables are those of the CSV files.

    ``verdicts`` has each recipe's verdict, and ``recommended`` names the recipe to use, or is None.
    """

    synthetic: bool
    results: pd.DataFrame = field(repr=False)
    predictions: pd.DataFrame = field(repr=False)
    by_group: pd.DataFrame = field(repr=False)
    comparisons: pd.DataFrame = field(repr=False)
    confusions: pd.DataFrame = field(repr=False)
    signatures: pd.DataFrame = field(repr=False)
    learning_curve: pd.DataFrame = field(repr=False)
    identity: pd.DataFrame = field(repr=False)
    fits: list[Fit] = field(repr=False)
    notes: list[str]
    skipped: list[Problem]


def write_evaluation(
    folder: Path, found: Evaluation, design: Design, outcomes: list[Outcome], run: dict[str, Any]
) -> None:
    names = "results", "predictions", "by_group", "comparisons", "confusions", "signatures", "learning_curve"
    tables = {name: getattr(found, name) for name in names} | {"verdicts": found.verdicts_table}
    if found.fits:
        tables["statistics"] = fits_table(found.fits)
    for name, table in tables.items():
        if not table.empty:
            write_table(table.assign(synthetic="yes") if found.synthetic else table, folder / f"{name}.csv")
    record = run | {
        "scenario": found.scenario,
        "synthetic": found.synthetic,
        "recipes": {
            outcome.recipe: {"description": outcome.description, "calibrated": outcome.calibrated}
            for outcome in outcomes
        },
        "verdicts": {recipe: judged.outcome for recipe, judged in found.verdicts.items()},
        "not_run": found.not_run,
        "notes": [*found.notes, *map(str, found.findings)],
        "skipped": [*map(str, found.skipped)],
    }
    (folder / "run.json").write_text(json.dumps(record, indent=1, default=str), encoding="utf-8")
    calls = design.tests["foreground"]
    band = measure_band(calls.sounds[:: len(calls) // _CLIPS_FOR_BAND + 1], [], 0)
    with gallery(folder / "figures", found.synthetic) as keep:
        pictures = {
            name: keep(name, figure) for name, figure in _figures(found, outcomes, run["settings"]["false_accept"])
        }
        by_recipe = {
            outcome.recipe: {
                name: keep(f"{name}-{stem}", figure) for name, figure in _own_figures(found, outcome, design, band)
            }
            for outcome, stem in zip(outcomes, _file_stems(outcomes), strict=True)
        }
        sections = [frame_section(outcome.recipe, outcome.frames, keep) for outcome in outcomes if outcome.frames]
    write_page(
        "evaluation.html", folder / "report.html", e=found, synthetic=found.synthetic,
        counts=manuscript.sample_sizes(design), figures=pictures, by_recipe=by_recipe, sections=sections,
        specimens=_specimens(design, band), pool_sizes=POOL_SIZES, most_signatures=MOST_ANIMALS,
        methods=manuscript.methods(found, design, outcomes, found.fits, found.notes, run["seed"]),
        results=manuscript.results(found, found.comparisons),
    )  # fmt: skip


def _file_stems(outcomes: list[Outcome]) -> list[str]:
    """The recipes' names, which may be any text, as parts of file names."""
    stems = [re.sub(r"[^a-z0-9]+", "-", outcome.recipe.lower())[-60:] for outcome in outcomes]
    return stems if len(set(stems)) == len(stems) else [f"{stem}-{at}" for at, stem in enumerate(stems, 1)]


def _figures(found: Evaluation, outcomes: list[Outcome], promised: float) -> Iterator[tuple[str, Figure]]:
    yield "probes", figures.probes(found.results)
    yield "roc", figures.roc(outcomes)
    for by, rows in found.by_group[found.by_group.metric == "accuracy"].groupby("by"):
        yield f"by_{by}", figures.by_group(rows, "group", _GROUPS[str(by)])
    if not found.learning_curve.empty:
        label = "Training encounters an animal, at most"
        yield "learning_curve", figures.by_group(found.learning_curve, "encounters", label, "Balanced accuracy", True)
    if "strangers" in outcomes[0].trials:
        yield "open_set", figures.open_set(outcomes, found.estimates, promised)


def _own_figures(found: Evaluation, outcome: Outcome, design: Design, band: Band) -> Iterator[tuple[str, Figure]]:
    trial = outcome.trials["foreground"]
    counts = pd.crosstab(trial.table.individual, trial.best_match).reindex(columns=trial.classes, fill_value=0)
    yield "confusion", figures.confusion(counts, outcome.recipe)
    if "signature" in outcome.trials:
        own = found.signatures[found.signatures.recipe == outcome.recipe]
        yield "signature", signature_figure(own, design.tests["foreground"], band)


def _specimens(design: Design, band: Band) -> list[Specimen]:
    """One test call, and what the probes of the verdict made of it."""
    calls, mixes = design.tests["foreground"], design.tests.get("adversarial")
    origin = int(design.tests.get("signature", mixes or calls).table.origin[0])
    row = calls.table.iloc[origin]
    shown = [(calls.sounds[origin], f"A call of {row.individual}: {clip_caption(row)}")]
    captions = {
        "adversarial": "The call over a background of {}",
        "transplant": "The call with the colour, echo and loudness of {}",
        "own_noise": "The call's own noise",
    }
    for test, caption in captions.items():
        if test in design.tests and len(made := design.tests[test][design.tests[test].table.origin == origin]):
            shown.append((made.sounds[0], caption.format(*made.table.get("donor", []))))
    return [Specimen.of(sound, caption, band) for sound, caption in shown]
