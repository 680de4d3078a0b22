"""What an evaluation found, and the files that it is written as."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from aaii import __version__
from aaii.data.audit import Finding
from aaii.data.table import write_table
from aaii.errors import Problem
from aaii.evaluation import verdict
from aaii.evaluation.probes import Design, Outcome
from aaii.features.band import measure_band
from aaii.report import figures
from aaii.report.frames import frame_section
from aaii.report.page import Specimen, clip_caption, gallery, write_page
from aaii.statistics.models import Fit, fits_table

FILES = (
    "report.html", "run.json", "results.csv", "predictions.csv", "by_group.csv", "comparisons.csv", "statistics.csv",
    "learning_curve.csv", "clips.csv",
)  # fmt: skip
_TONES = {verdict.CONFOUNDED: "bad", verdict.NOT_DETECTED: "good", verdict.CANNOT_TELL: ""}
_TESTS = {
    "foreground": "Calls",
    "background": "Backgrounds alone (should be at chance)",
    "detection": "Calls told from backgrounds",
    "adversarial": "Calls over another animal's background",
    "own_background": "Calls over the animal's own background",
    "channel_colour": "Calls with another microphone colour",
    "channel_reverberation": "Calls with added reverberation",
    "channel_level": "Calls at another level",
    "site_signature": "Site signature: trained and tested on backgrounds",
    "shuffled_split": "A random split of the clips (inflated)",
    "same_date": "Calls from a training date",
    "other_date": "Calls from another date",
    "same_recorder": "Calls on a training recorder",
    "other_recorder": "Calls on another recorder",
    "same_site": "Calls at a training site",
    "other_site": "Calls at another site",
}
_OPEN_ROWS = {
    ("open_set", "promised_rate"): "Strangers accepted: promised",
    ("strangers", "accepted"): "Strangers accepted: achieved",
    ("foreground", "accepted_and_right"): "Known calls accepted and named right",
    ("adversarial", "accepted_and_right"): "The same, over another animal's background",
    ("newcomers", "accepted"): "Strangers accepted over a known animal's background",
    ("newcomers", "inherited_name"): "Strangers who inherit that animal's name",
    ("background", "accepted"): "Backgrounds given a name",
    (
        "open_set",
        "named_at_promised_rate",
    ): "Known calls named right at exactly the promised rate (threshold set in hindsight)",
    ("open_set", "equal_error_rate"): "Equal error rate",
}
_GROUPS = {
    "individual": "Animal",
    "date": "Date",
    "days_since_training": "Days since training",
    "distance_m": "Distance (m)",
    "call_type": "Call type",
}


@dataclass(frozen=True)
class Evaluation:
    """The result of :func:`aaii.evaluate` or :func:`aaii.score`. The tables are those of the CSV files."""

    scenario: str
    synthetic: bool
    verdicts: dict[str, verdict.Verdict]
    estimates: dict[str, verdict.Estimates] = field(repr=False)
    results: pd.DataFrame = field(repr=False)
    predictions: pd.DataFrame = field(repr=False)
    by_group: pd.DataFrame = field(repr=False)
    comparisons: pd.DataFrame = field(repr=False)
    learning_curve: pd.DataFrame = field(repr=False)
    identity: pd.DataFrame = field(repr=False)
    fits: list[Fit] = field(repr=False)
    findings: list[Finding] = field(repr=False)
    not_run: dict[str, str]
    notes: list[str]
    skipped: list[Problem]


def write_evaluation(
    folder: Path, found: Evaluation, design: Design, outcomes: list[Outcome], run: dict[str, Any]
) -> None:
    tables = {
        name: getattr(found, name) for name in ("results", "predictions", "by_group", "comparisons", "learning_curve")
    }
    for name, table in (tables | ({"statistics": fits_table(found.fits)} if found.fits else {})).items():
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
    trained, tested = design.training.training.foreground, design.tests["foreground"]
    counts = (
        f"{trained.table.individual.nunique()} animals, {len(trained):,} training calls and {len(tested):,} test calls"
        + (f" in {tested.table.encounter.nunique():,} encounters." if (tested.table.encounter != "").all() else ".")
    )
    with gallery(folder / "figures", found.synthetic) as keep:
        pictures = {
            name: keep(name, figure)
            for name, figure in _figures(found, outcomes, run["settings"]["false_accept"]).items()
        }
        sections = [frame_section(outcome.recipe, outcome.frames, keep) for outcome in outcomes if outcome.frames]
    write_page(
        "evaluation.html", folder / "report.html", e=found, synthetic=found.synthetic, counts=counts, tones=_TONES,
        tests=_TESTS, open_rows=_OPEN_ROWS, figures=pictures, sections=sections,
        specimens=_specimens(design), methods=_methods(found, outcomes, counts, run["seed"]),
    )  # fmt: skip


def _figures(found: Evaluation, outcomes: list[Outcome], promised: float) -> dict[str, Figure]:
    counts = {}
    for outcome in outcomes:
        trial = outcome.trials["foreground"]
        counts[outcome.recipe] = pd.crosstab(trial.table.individual, trial.best_match).reindex(
            columns=trial.classes, fill_value=0
        )
    drawn = {
        "probes": figures.probes(found.results),
        "roc": figures.roc(outcomes),
        "confusion": figures.confusion(counts),
    }
    for by, rows in found.by_group[found.by_group.metric == "accuracy"].groupby("by"):
        drawn[f"by_{by}"] = figures.by_group(rows, "group", _GROUPS[str(by)])
    if not found.learning_curve.empty:
        drawn["learning_curve"] = figures.by_group(
            found.learning_curve, "encounters", "Training encounters an animal, at most", "Balanced accuracy", True
        )
    if "strangers" in outcomes[0].trials:
        drawn["open_set"] = figures.open_set(outcomes, found.estimates, promised)
    return drawn


def _specimens(design: Design) -> list[Specimen]:
    calls, mixes = design.tests["foreground"], design.tests.get("adversarial")
    band = measure_band(calls.sounds[:: len(calls) // 20 + 1], [], 0)
    origin = int(mixes.table.origin[0]) if mixes else 0
    row = calls.table.iloc[origin]
    shown = [(calls.sounds[origin], f"A call of {row.individual}: {clip_caption(row)}")]
    if mixes and "background" in design.tests:
        donor, backgrounds = mixes.table.donor[0], design.tests["background"]
        silent = getattr(mixes.sounds[0], "background", None) or backgrounds[backgrounds.names == donor].sounds[0]
        shown += [(silent, f"A background of {donor}"), (mixes.sounds[0], f"The call over a background of {donor}")]
    return [Specimen.of(sound, caption, band) for sound, caption in shown]


def _methods(found: Evaluation, outcomes: list[Outcome], counts: str, seed: int) -> str:
    sentences = [
        "All recordings were synthetic." * found.synthetic,
        f"We identified individuals with aaii {__version__} (seed {seed}), from {counts}",
        *(note for note in found.notes if note.startswith(("No split", "Data:"))),
        *(f"Recipe {outcome.recipe}: {outcome.description}" for outcome in outcomes),
        "Feature learning follows Stowell and Plumbley (2014)."
        * any("k-means" in outcome.description for outcome in outcomes),
        "Features, mixes and settings came from the training clips alone." * any(outcome.ours for outcome in outcomes),
        "Following Stowell and others (2019), we tested for confounds by classifying background-only clips."
        * ("background" not in found.not_run),
        "We also mixed each test call with a test background of another animal (Stowell and others 2019)."
        * ("adversarial" not in found.not_run),
        "AUC is the mean one-against-rest AUC over animals, and 95% intervals come from a jackknife over animals.",
    ]
    return " ".join(filter(None, sentences))
