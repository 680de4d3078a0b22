"""Options that several commands share."""

import logging
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from aaii.errors import InputError
from aaii.progress import log

ManifestPath = Annotated[Path, Argument(metavar="MANIFEST", help="A table with a row for each clip.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A file from `aaii train`.")]
Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Manifests, audio files or folders.")]
OutFolder = Annotated[Path, Option("--out", help="The folder to write to.")]
OutFile = Annotated[Path, Option("--out", help="The file to write.")]
Seed = Annotated[int, Option(help="The same seed gives the same numbers.")]
Jobs = Annotated[int | None, Option(help="Cores to use. [default: all]")]
UnusedSeed = Annotated[int, Option("--seed", help="Has no effect: this command draws nothing at random.")]
UnusedJobs = Annotated[int | None, Option("--jobs", help="Has no effect: this command needs one core.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Go on without bad rows, and list them.")]
Columns = Annotated[
    list[str] | None, Option("--column", metavar="OURS=THEIRS", help="Say which of your columns is which. May repeat.")
]
Dates = Annotated[str | None, Option(metavar="dmy|mdy", help="The order of day and month in dates such as 01/02/2024.")]
Species = Annotated[str | None, Option(help="chiffchaff, pipit, little-owl, or the synthetic demo.")]
DataDir = Annotated[Path | None, Option(help="Your own copy of the public data, zipped or not.")]
Weights = Annotated[Path | None, Option(help="The .onnx or .tflite file of a pretrained recipe.")]
Epochs = Annotated[int | None, Option(min=1, help="The most epochs for a Rookognise recipe. [default: 50]")]
FalseAccept = Annotated[float, Option(help="The share of strangers' clips that may be accepted.")]
Stats = Annotated[str, Option(metavar="auto|r|python|none", help="What fits the mixed models.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def begin(quiet: bool) -> None:
    """Send progress to standard error."""
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.WARNING if quiet else logging.INFO)


def reading(columns: list[str] | None, dates: str | None) -> Any:
    from aaii.data.manifest import Reading

    if malformed := [pair for pair in columns or [] if "=" not in pair]:
        raise InputError(f"--column {malformed[0]}: write it as OURS=THEIRS, such as individual=ring.")
    return Reading(
        {ours.strip().lower(): theirs for ours, _, theirs in (pair.partition("=") for pair in columns or [])}, dates
    )


def show(rows: Iterable[Sequence[object]]) -> None:
    """Print rows in aligned columns."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def finish(result: Any, written: Path | None) -> None:
    """Print a result's notes and where it went, and exit with 3 if any input was skipped."""
    for note in result.notes:
        print(f"Note: {note}", file=sys.stderr)
    if written is not None:
        print(f"Wrote {written}")
    if result.skipped:
        print(f"Skipped {len(result.skipped)}:", *result.skipped, sep="\n  ", file=sys.stderr)
        raise typer.Exit(3)
