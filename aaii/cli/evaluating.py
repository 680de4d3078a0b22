"""Commands that judge recipes."""

import sys
from math import isnan
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import aaii
from aaii.cli import options as o

_COLUMNS = {
    "AUC": ("foreground", "auc"),
    "bal. acc.": ("foreground", "balanced_accuracy"),
    "other date": ("other_date", "balanced_accuracy"),
    "adversarial": ("adversarial", "balanced_accuracy"),
    "transplant": ("transplant", "balanced_accuracy"),
    "backgr. AUC": ("background", "auc"),
}


def evaluate(
    manifest: Annotated[Path | None, Argument(metavar="[MANIFEST]", help="A table with a row for each clip.")] = None,
    out: o.OutFolder = Path("aaii-evaluation"),
    species: o.Species = None,
    scenario: Annotated[
        str | None, Option(metavar="within-year|across-year|only-15", help="The paper's scenario.")
    ] = None,
    data_dir: o.DataDir = None,
    recipe: Annotated[
        list[str] | None, Option(help="May repeat. [default: paper-basic, paper-improved and robust]")
    ] = None,
    probe: Annotated[list[str] | None, Option(help="Run only this probe. May repeat. [default: all]")] = None,
    learning_curve: Annotated[bool, Option("--learning-curve", help="Also find how many calls are needed.")] = False,
    false_accept: o.FalseAccept = 0.1,
    stats: o.Stats = "auto",
    mixer: Annotated[str, Option(metavar="internal|sox", help="What mixes the audio.")] = "internal",
    weights: o.Weights = None,
    epochs: o.Epochs = None,
    skip_bad: o.SkipBad = False,
    column: o.Columns = None,
    dates: o.Dates = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Train, probe for confounds, and write a report."""
    o.begin(quiet)
    chosen = {name: value for name, value in (("recipes", recipe), ("probes", probe)) if value}
    found = aaii.evaluate(
        manifest, out=out, species=species, scenario=scenario, data_dir=data_dir, learning_curve=learning_curve,
        false_accept=false_accept, stats=stats, mixer=mixer, weights=weights, epochs=epochs, skip_bad=skip_bad,
        reading=o.reading(column, dates), seed=seed, jobs=jobs, **chosen,
    )  # fmt: skip
    _show_evaluation(found, out)


def mix(
    manifest: o.ManifestPath,
    out: o.OutFolder = Path("aaii-mixes"),
    skip_bad: o.SkipBad = False,
    column: o.Columns = None,
    dates: o.Dates = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Write the probes' audio for any outside classifier."""
    o.begin(quiet)
    mixes = aaii.mix(manifest, out=out, skip_bad=skip_bad, reading=o.reading(column, dates), seed=seed, jobs=jobs)
    o.show(mixes.table.groupby(["split", "set"], sort=False).size().reset_index().to_numpy())
    o.finish(mixes, out / "manifest.csv")


def score(
    mixes: Annotated[Path, Argument(help="The folder that `aaii mix` wrote, or its manifest.")],
    predictions: Annotated[
        list[Path], Argument(help="A classifier's table for the test rows; one for each classifier.")
    ],
    out: o.OutFolder = Path("aaii-score"),
    stats: o.Stats = "auto",
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Report on an outside classifier's predictions."""
    o.begin(quiet)
    _show_evaluation(aaii.score(mixes, predictions, out=out, stats=stats, seed=seed, jobs=jobs), out)


def study(
    name: Annotated[str, Argument(metavar="NAME", help="phase-one, phase-two or rookognise.")],
    manifests: Annotated[
        list[Path] | None, Argument(metavar="[MANIFEST]...", help="Your own scenarios, in place of the paper's.")
    ] = None,
    out: o.OutFolder = Path("aaii-study"),
    species: o.Species = None,
    data_dir: o.DataDir = None,
    recipe: Annotated[list[str] | None, Option(help="Only these configurations. May repeat.")] = None,
    size: Annotated[str, Option(metavar="full|small|tiny", help="The size of the Rookognise networks.")] = "full",
    epochs: o.Epochs = None,
    stats: o.Stats = "auto",
    skip_bad: o.SkipBad = False,
    column: o.Columns = None,
    dates: o.Dates = None,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Run one of the papers' experiments. Run it again to resume."""
    o.begin(quiet)
    found = aaii.study(
        name, manifests or (), out=out, species=species, data_dir=data_dir, recipes=recipe, size=size, epochs=epochs,
        stats=stats, skip_bad=skip_bad, reading=o.reading(column, dates), scheduler=scheduler, seed=seed, jobs=jobs,
    )  # fmt: skip
    _show_study(found, out)


def stats(
    results: Annotated[
        list[Path], Argument(metavar="RESULTS...", help="results.csv or predictions.csv files, or their folders.")
    ],
    out: o.OutFolder = Path("aaii-stats"),
    stats: o.Stats = "auto",
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Fit the mixed models to saved results."""
    o.begin(quiet)
    _show_study(aaii.stats(results, out=out, stats=stats, seed=seed, jobs=jobs), out)


def _show_evaluation(found: Any, out: Path) -> None:
    print(found.scenario + " (SYNTHETIC DATA)" * found.synthetic)
    rows = [
        [
            recipe,
            *(f"{own[key].value:.3f}" if key in own else "not run" for key in _COLUMNS.values()),
            found.verdicts[recipe].outcome,
        ]
        for recipe, own in found.estimates.items()
    ]
    o.show([["recipe", *_COLUMNS, "verdict"], *rows])
    print(found.recommendation)
    for finding in found.warnings:
        print(f"Warning: {finding}", file=sys.stderr)
    o.finish(found, out / "report.html")


def _show_study(found: Any, out: Path) -> None:
    if found.synthetic:
        print("SYNTHETIC DATA")
    if not found.summary.empty:
        o.show([found.summary.columns, *found.summary.round(3).to_numpy()])
    for judgement in found.judgements:
        print(f"{judgement.scenario}: {judgement.recommendation}")
    for fit in found.fits:
        print(f"\n{fit.name}: {fit.title}\n{fit.model}")
        o.show(
            [
                row.term,
                f"{row.estimate:.3f}",
                f"({row.ci_low:.3f} to {row.ci_high:.3f})",
                f"{fit.response} {row.fitted:.3f}" + ("" if isnan(row.without) else f", from {row.without:.3f}"),
                "flagged" if fit.flags else f"p = {row.p:.2g}",
            ]
            for row in fit.coefficients.itertuples()
        )
        print(*(f"Flag: {flag}" for flag in fit.flags), sep="\n")
    o.finish(found, out / "report.html")


COMMANDS = (evaluate, mix, score, study, stats)
