"""What a field folder holds: its recordings, and the calls that its annotations or its layout mark in them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from aaii.audio.metadata import RecordingFacts, facts_of
from aaii.audio.read import audio_files, visible_files
from aaii.data import cells
from aaii.data.annotations import Annotations, read_annotations
from aaii.data.locate import Locator
from aaii.data.manifest import Reading, complete_rows
from aaii.data.sheet import is_sheet
from aaii.data.table import SUFFIXES, read_text
from aaii.errors import InputError, Problem, some
from aaii.parallel import each
from aaii.words import counted

_BACKGROUND_FOLDERS = {"background", "backgrounds", "bg", "noise"}
_PLAIN_FOLDERS = {"foreground", "foregrounds", "fg", "audio", "clips", "wav"}
_SPLIT_FOLDERS = {
    "train": "train",
    "training": "train",
    "validation": "validation",
    "val": "validation",
    "test": "test",
}


@dataclass
class Survey:
    """``checked`` are the recordings that have an annotation file, though it may be empty."""

    folder: Path
    recordings: dict[str, RecordingFacts] = field(default_factory=dict)
    annotations: list[Annotations] = field(default_factory=list)
    sheets: list[Path] = field(default_factory=list)
    checked: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def of(cls, folder: Path, sources: Sequence[Path], passed_over: Sequence[Path], reading: Reading) -> "Survey":
        """Look through ``folder``, taking annotations from ``sources`` if any are given."""
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
        survey, files = cls(folder), audio_files([folder])
        if not files:
            raise InputError(
                f"{folder} holds no recordings. Name the folder with the audio, and give annotations that "
                "are elsewhere with --annotations."
            )
        for file, facts in zip(files, each(facts_of, files, "Recordings"), strict=True):
            if isinstance(facts, Problem):
                survey.problems.append(facts)
            else:
                survey.recordings[Locator(folder)(str(file.absolute()))] = facts
        locator, ignored, seen = Locator(folder), [], {path.resolve() for path in passed_over}
        for source in sources or [folder]:
            tables = (
                [path for path in visible_files(source) if path.suffix.lower() in SUFFIXES]
                if source.is_dir()
                else [source]
            )
            for table in (table for table in tables if table.resolve() not in seen):
                seen.add(table.resolve())
                if not survey._take(table, source, locator, reading):
                    ignored.append(table)
        if sources:
            ignored += [
                path
                for path in visible_files(folder)
                if path.suffix.lower() in SUFFIXES - {".txt"} and path.resolve() not in seen
            ]
        survey.sheets = [table for table in ignored if is_sheet(table, reading) and not _is_ours(table)]
        if rest := [table.name for table in ignored if table not in survey.sheets]:
            survey.notes.append(
                f"{counted(len(rest), 'table', 'is', 'are')} neither annotations nor a field sheet, and so left alone: "
                f"{some(rest)}."
            )
        return survey

    def _take(self, table: Path, source: Path, locator: Locator, reading: Reading) -> bool:
        if source.is_dir() and _is_ours(table):
            return False
        try:
            found = read_annotations(table, reading)
        except InputError:
            if source.is_dir() and not re.search(r"(?i)\b(begin time|start)\b", read_text(table)[:2_000]):
                return False  # a recorder's log or a note
            raise
        if found is None:
            return False
        self.problems += found.problems
        rows = found.rows
        if len(rows) and (rows.path != "").any():
            rows["file"] = cells.parse_column(
                rows.path, lambda typed: _either(typed, Locator(table.parent), locator), "", str(table), self.problems
            )
        elif recording := self._recording_for(table, source, locator):
            rows["file"] = recording
            self.checked.add(recording)
        else:
            self.problems.append(
                Problem(
                    str(table),
                    f"no recording in {self.folder} has its name, so its "
                    f"{counted(len(rows), 'annotation', 'was', 'were')} not used.",
                )
            )
        self.checked |= set(rows.file) - {""}
        self.annotations.append(found)
        return True

    def _recording_for(self, table: Path, source: Path, locator: Locator) -> str:
        """The recording whose name begins the table's: beside it, in a folder of the same name, or anywhere."""
        stems = [table.name[: mark.start()] for mark in re.finditer(r"[._\- ]", table.name) if mark.start()][::-1]
        inside = table.parent.relative_to(source).parts if source.is_dir() else ()
        # Cutting "nest_2" back to "nest" would give one recording another's calls.
        for stem in (stem for stem in stems if not re.match(r"[_\- ]\d", table.name[len(stem) :])):
            for typed in (
                str(table.parent.absolute() / stem),
                *("/".join([*inside[at:], stem]) for at in range(len(inside) + 1)),
            ):
                try:
                    return locator.find(typed)
                except ValueError:
                    continue
        base = table.name.split(".")[0]
        longer = [file for file in self.recordings if re.match(rf"{re.escape(base)}[._\- ]\D", Path(file).name)]
        if len(longer) == 1:
            self.notes.append(f"{table.name} was taken to describe {Path(longer[0]).name}, from its start.")
        return longer[0] if len(longer) == 1 else ""

    def clips(self) -> pd.DataFrame:
        """A row for each recording as a whole, named after the first folder on its way that is not a common word."""
        rows = []
        for file in self.recordings:
            folders = self._folders(file)
            names = [
                name for name in folders if name.lower() not in {*_BACKGROUND_FOLDERS, *_PLAIN_FOLDERS, *_SPLIT_FOLDERS}
            ]
            name, caller = cells.name_and_caller(names[0] if names else "")
            silent = _BACKGROUND_FOLDERS & {name.lower() for name in folders}
            rows.append((file, file, name, "certain" if silent else caller, "background" if silent else "foreground"))
        table = pd.DataFrame(rows, columns=["file", "path", "individual", "caller", "kind"], dtype=object)
        return complete_rows(table).assign(label="", selection="", bad=False)

    def split_of(self, file: str) -> str:
        """The split that a folder on the recording's way names, if any."""
        return next(
            (_SPLIT_FOLDERS[name.lower()] for name in self._folders(file) if name.lower() in _SPLIT_FOLDERS), ""
        )

    def _folders(self, file: str) -> tuple[str, ...]:
        return Path(os.path.relpath(file, self.folder)).parts[:-1]


def _either(typed: str, beside: Locator, anywhere: Locator) -> str:
    return beside.existing(typed) or anywhere(typed)


def _is_ours(table: Path) -> bool:
    """A manifest is the product of annotations, and not more of them."""
    with table.open("rb") as file:
        return file.read(64).startswith((b"path,start,end,individual,kind", b"path,individual,kind"))
