"""From what the user names (a manifest, a public scenario or the demo) to checked clips."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike as OsPathLike
from pathlib import Path

import numpy as np
import pandas as pd

from aaii.data.clips import Clips
from aaii.data.load import load
from aaii.data.manifest import Manifest, Reading, read_manifest, sort_problems
from aaii.errors import BadRowsError, InputError, Problem
from aaii.output import PathLike
from aaii.words import counted


def paths(given: PathLike | Sequence[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(given)] if isinstance(given, str | OsPathLike) else [Path(path) for path in given]


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed is {seed}. Give a whole number from 0 to {2**32 - 1}.")


@dataclass(frozen=True)
class Loaded:
    clips: Clips
    notes: list[str] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    own_columns: pd.DataFrame = field(default_factory=pd.DataFrame)


def load_checked(manifest: Manifest, skip_bad: bool, split: bool = False) -> Loaded:
    """Open every clip, and stop with all the bad rows at once unless ``skip_bad``.

    With ``split``, clips without one are split in time, and a test row whose audio is trained on is a bad row.
    """
    clips, problems = load(manifest)
    notes = list(manifest.notes)
    if split and len(clips):
        from aaii.data.audit import leaks
        from aaii.data.split import split_in_time

        if (clips.table.split == "").all():
            sides, said = split_in_time(clips.table)
            clips, notes = clips.assign(split=sides), notes + said
        if leaked := leaks(clips.table):
            problems = sort_problems(problems + leaked)
            bad = {(problem.source, problem.row) for problem in leaked}
            clips = clips[np.array([row not in bad for row in zip(clips.table.source, clips.table.row, strict=True)])]
    if problems and not skip_bad:
        raise BadRowsError(problems)
    if not len(clips):
        raise InputError("\n".join([*map(str, problems), "No usable clip is left."]))
    if doubtful := int((clips.table.caller != "certain").sum()):
        notes.append(
            f"{counted(doubtful, 'call', 'has', 'have')} an uncertain, unknown or multiple caller, and named nobody."
        )
    return Loaded(clips, notes, problems)


@dataclass(frozen=True)
class Source:
    """A manifest, or a species and scenario."""

    manifest: Path | None = None
    species: str | None = None
    scenario: str | None = None
    data_dir: Path | None = None
    reading: Reading | None = None

    def resolved(self) -> "Source":
        """The same source with its scenario filled in, or an error if the two ways to name one are mixed."""
        if (self.manifest is None) == (self.species is None):
            raise InputError("Give either a manifest or --species. To try aaii out: aaii evaluate --species demo")
        if self.species is None:
            if self.scenario or self.data_dir:
                raise InputError("--scenario and --data-dir go with --species, not with a manifest.")
            return self
        species = self.species.lower()
        return replace(
            self,
            species=species,
            scenario=(self.scenario or ("across-year" if species == "little-owl" else "within-year")).lower(),
        )

    @property
    def name(self) -> str:
        if self.manifest is not None:
            return self.manifest.stem
        return f"{'synthetic demo' if self.species == 'demo' else self.species} {self.scenario}"

    def load(self, seed: int, skip_bad: bool) -> Loaded:
        if self.manifest is not None:
            listed = read_manifest(self.manifest, self.reading)
            return replace(load_checked(listed, skip_bad, split=True), own_columns=listed.own_columns)
        from aaii.data.public import only_fifteen, stowell_manifest

        if self.species != "demo":
            copy = Path(self.data_dir) if self.data_dir else None
            return load_checked(
                stowell_manifest(str(self.species), str(self.scenario), seed, copy), skip_bad, split=True
            )
        from aaii.data.load import measured
        from aaii.data.simulation import DEMO, simulate_clips

        if self.scenario not in DEMO:
            raise InputError(f"The demo has no scenario '{self.scenario}'. Choose from {', '.join(DEMO)}.")
        clips = measured(simulate_clips(DEMO[self.scenario]))
        return Loaded(clips[only_fifteen(clips.table, seed)] if self.scenario == "only-15" else clips)


def backgrounds_beside(table: Path) -> Path:
    """Where a census keeps the backgrounds that came with its calls."""
    return table.with_name(f"{table.stem}-backgrounds.csv")
