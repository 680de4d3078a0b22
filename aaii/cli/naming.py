"""Commands that make and use models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import aaii
from aaii.cli import options as o
from aaii.words import counted


def train(
    manifest: o.ManifestPath,
    out: o.OutFile = Path("model.aaii"),
    recipe: Annotated[str, Option(help="robust, paper-basic, paper-improved, birdnet, rookognise-small...")] = "robust",
    weights: o.Weights = None,
    epochs: o.Epochs = None,
    skip_bad: o.SkipBad = False,
    column: o.Columns = None,
    dates: o.Dates = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Fit a model to the train rows, or to all if there is no split."""
    o.begin(quiet)
    model = aaii.train(
        manifest, out=out, recipe=recipe, weights=weights, epochs=epochs, skip_bad=skip_bad,
        reading=o.reading(column, dates), seed=seed, jobs=jobs,
    )  # fmt: skip
    print(f"{len(model.animals)} animals. {model.recipe.describe()}")
    o.finish(model, out)


def enrol(
    model: o.ModelPath,
    manifest: o.ManifestPath,
    out: o.OutFile = Path("enrolled.aaii"),
    skip_bad: o.SkipBad = False,
    column: o.Columns = None,
    dates: o.Dates = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Add animals or clips to a robust model, without the old audio."""
    o.begin(quiet)
    grown = aaii.enrol(
        model, manifest, out=out, skip_bad=skip_bad, reading=o.reading(column, dates), seed=seed, jobs=jobs
    )
    print(f"{len(grown.animals)} animals.")
    o.finish(grown, out)


def identify(
    model: o.ModelPath,
    inputs: o.Inputs,
    out: o.OutFile = Path("identified.csv"),
    by: Annotated[str, Option(metavar="clip|encounter", help="Pool the clips of each encounter.")] = "clip",
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column for each animal.")] = False,
    false_accept: o.FalseAccept = 0.1,
    review: Annotated[bool, Option("--review", help="Also write a page of the doubtful clips, with audio.")] = False,
    labels: Annotated[bool, Option("--labels", help="Also write Raven tables and Audacity labels.")] = False,
    weights: o.Weights = None,
    column: o.Columns = None,
    dates: o.Dates = None,
    scheduler: o.Scheduler = None,
    seed: o.UnusedSeed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Name the caller of each clip."""
    o.begin(quiet)
    found = aaii.identify(
        model, inputs, out=out, by=by, probabilities=probabilities, false_accept=false_accept, review=review,
        labels=labels, weights=weights, reading=o.reading(column, dates), scheduler=scheduler, jobs=jobs,
    )  # fmt: skip
    if len(found.table) <= 10:
        o.show(found.table[["path", "best_match", "decision"]].to_numpy())
    else:
        o.show(found.table.decision.value_counts().items())
    o.finish(found, out)


def census(
    inputs: o.Inputs,
    out: o.OutFile = Path("census.csv"),
    model: Annotated[Path | None, Option(help="Match the groups to this model's animals.")] = None,
    false_accept: o.FalseAccept = 0.1,
    column: o.Columns = None,
    dates: o.Dates = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Group unlabelled clips into individuals, and count them."""
    o.begin(quiet)
    found = aaii.census(
        inputs, out=out, model=model, false_accept=false_accept, reading=o.reading(column, dates), seed=seed, jobs=jobs
    )
    print(found.headline)
    o.finish(found, out)


def scan(
    model: o.ModelPath,
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Recordings, or folders of them.")],
    out: o.OutFolder = Path("aaii-scan"),
    false_accept: o.FalseAccept = 0.1,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="How sure the detector must be. [default: the model's]")
    ] = None,
    scheduler: o.Scheduler = None,
    seed: o.UnusedSeed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Find and name calls in long recordings. Run it again to resume."""
    o.begin(quiet)
    found = aaii.scan(
        model, inputs, out=out, false_accept=false_accept, threshold=threshold, scheduler=scheduler, jobs=jobs
    )
    print(f"{counted(len(found.events), 'call')} in {found.effort.seconds.sum() / 3600:.2f} hours")
    o.show(found.events.decision.value_counts().items())
    o.finish(found, out / "events.csv")


def history(
    identifications: Annotated[
        list[Path], Argument(metavar="CSV...", help="From `aaii identify`, or a scan's events.csv.")
    ],
    out: o.OutFile = Path("history.csv"),
    by: Annotated[str, Option(metavar="day|week|year", help="The length of an occasion.")] = "day",
    effort: Annotated[
        Path | None, Option(help="When, and where, recorders ran. [default: a scan's effort.csv]")
    ] = None,
    column: o.Columns = None,
    dates: o.Dates = None,
    seed: o.UnusedSeed = 0,
    jobs: o.UnusedJobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Make an individual-by-occasion table for mark-recapture."""
    o.begin(quiet)
    found = aaii.history(identifications, out=out, by=by, effort=effort, reading=o.reading(column, dates))
    o.show(found.rmark[["individual", "ch"]].to_numpy())
    o.finish(found, out)


COMMANDS = (train, identify, enrol, census, scan, history)
