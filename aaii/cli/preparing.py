"""Commands that get data ready."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import aaii
from aaii.cli import options as o


def prepare(
    folder: Annotated[Path, Argument(help="Recordings with their annotations, or a folder of clips for each animal.")],
    out: o.OutFile = Path("manifest.csv"),
    annotations: Annotated[
        list[Path] | None, Option(help="Annotation files or folders. [default: those in FOLDER]")
    ] = None,
    sheet: Annotated[Path | None, Option(help="A field sheet to join. [default: the one in FOLDER]")] = None,
    key: Annotated[
        str | None, Option(metavar="[ANNOTATION=]SHEET", help="The columns that join annotations to the sheet.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Take only these annotations as calls. May repeat.")
    ] = None,
    backgrounds: Annotated[int, Option(min=0, help="Backgrounds to find for each call.")] = 1,
    margin: Annotated[float, Option(min=0, help="Seconds between a background and any annotation.")] = 0.5,
    complete: Annotated[bool, Option("--complete", help="Every call in these recordings is annotated.")] = False,
    split: Annotated[str | None, Option(metavar="train|validation|test", help="Give every row this split.")] = None,
    column: o.Columns = None,
    dates: o.Dates = None,
    seed: o.UnusedSeed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Build a manifest from recordings, annotations and a field sheet."""
    o.begin(quiet)
    made = aaii.prepare(
        folder, out=out, annotations=annotations or (), sheet=sheet, key=key, only=only or (), backgrounds=backgrounds,
        margin=margin, complete=complete, split=split, reading=o.reading(column, dates), jobs=jobs,
    )  # fmt: skip
    print(made.headline)
    o.finish(made, out)


def check(
    manifest: o.ManifestPath,
    out: Annotated[Path | None, Option(help="Also write the inventory, a row for each clip.")] = None,
    column: o.Columns = None,
    dates: o.Dates = None,
    seed: o.UnusedSeed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """List what a manifest holds, and audit the study's design."""
    o.begin(quiet)
    found = aaii.check(manifest, out=out, reading=o.reading(column, dates), jobs=jobs)
    print(f"Found {found.found} rows: {found.used} used, {found.found - found.used} skipped.\n")
    if not found.animals.empty:
        o.show([found.animals.columns, *found.animals.to_numpy()])
    for finding in found.findings:
        print(f"\n{finding.severity.capitalize()}, {finding.topic}: {finding}")
    try:
        o.finish(found, out)
    finally:
        if any(finding.severity == "error" for finding in found.findings):
            raise typer.Exit(2)


def datasets(
    action: Annotated[str, Argument(metavar="[list|fetch|verify]")] = "list",
    name: Annotated[str | None, Argument(help="chiffchaff, pipit, little-owl or rookid.")] = None,
    scenario: Annotated[str | None, Option(help="Only this scenario. [default: all]")] = None,
    recording: Annotated[list[str] | None, Option(help="Only this RookID recording. May repeat.")] = None,
    data_dir: o.DataDir = None,
    seed: o.Seed = 0,
    jobs: o.UnusedJobs = None,
    quiet: o.Quiet = False,
) -> None:
    """List, fetch or verify the public data sets."""
    o.begin(quiet)
    if action == "fetch" and name:
        print(
            "The files are in "
            f"{aaii.fetch(name, scenario=scenario, recordings=recording or (), data_dir=data_dir, seed=seed)}"
        )
        return
    if action not in ("list", "verify"):
        raise aaii.InputError("Say `aaii datasets list`, `aaii datasets fetch NAME` or `aaii datasets verify`.")
    table = aaii.list_datasets() if action == "list" else aaii.verify(name, data_dir=data_dir)
    o.show([table.columns, *table.to_numpy()])
    if action == "verify" and table.damaged.any():
        raise aaii.InputError("Some files are damaged. Fetching again replaces those in the cache.")


def simulate(
    out: o.OutFolder = Path("aaii-simulated"),
    animals: int = 10,
    clips: Annotated[int, Option(help="Calls of each animal, with as many backgrounds.")] = 24,
    days: int = 6,
    species: Annotated[str, Option(help="songbird, owl, bat, mammal, chick or corvid.")] = "songbird",
    voice: Annotated[float, Option(help="How much voices differ.")] = 0.6,
    place: Annotated[float, Option(help="The share of clips with the territory's own sounds.")] = 1.0,
    filtering: Annotated[float, Option(help="How much the territory colours the call.")] = 0.0,
    reverberation: Annotated[float, Option(help="How much the territory echoes the call.")] = 0.0,
    distance: Annotated[float, Option(help="How much animals differ in their usual distance.")] = 0.0,
    drift: Annotated[float, Option(help="How much voices change by the test, a year later.")] = 0.0,
    swap: Annotated[bool, Option("--swap", help="Test each animal in its neighbour's territory.")] = False,
    scenes: Annotated[
        int, Option(min=0, max=1000, help="Write this many one-minute recordings of a group, in place of clips.")
    ] = 0,
    channels: Annotated[int, Option(min=1, max=64, help="Microphones in a scene.")] = 2,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Write a synthetic data set."""
    o.begin(quiet)
    simulation = aaii.Simulation(
        animals, clips, days, species, voice, place, filtering, reverberation, distance, drift, swap, seed
    )
    print(f"Wrote {aaii.simulate(simulation, out=out, scenes=scenes, channels=channels, jobs=jobs)} (SYNTHETIC DATA)")


COMMANDS = (prepare, check, datasets, simulate)
