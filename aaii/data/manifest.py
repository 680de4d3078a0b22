"""Read a manifest, or a folder of clips, into one table with standard columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aaii import limits
from aaii.audio.read import audio_files
from aaii.data import cells
from aaii.data.locate import Locator
from aaii.data.table import SUFFIXES, find_columns, key, read_table, spellings
from aaii.errors import InputError, Problem, some
from aaii.words import counted

ALIASES: dict[str, list[str]] = {
    "path": [
        "file", "filename", "file path", "audio", "audio file", "audio path", "rel audio path", "wav", "wav file",
        "wavfilename", "sound file", "sound.files", "recording",
    ],
    "individual": ["bird", "id", "animal", "bird id", "animal id", "individual id", "identity", "indiv", "ring"],
    "start": ["start (s)", "start time", "start time (s)", "begin", "begin time", "begin time (s)", "onset",
    "onset (s)"],
    "end": ["end (s)", "end time", "end time (s)", "stop", "stop time", "offset (s)"],
    "kind": [], "split": [], "channel": [], "encounter": [], "session": [], "date": ["datetime", "timestamp"],
    "time": [], "site": [], "recorder": [], "sex": [], "caller": [], "label_source": [], "complete": [],
    "call_type": [], "distance_m": ["distance"], "synthetic": [], "audio_root": [],
}  # fmt: skip

_GROUPS = ("encounter", "session", "site", "recorder", "call_type")
_KEYWORDS = {
    "kind": cells.KINDS,
    "split": cells.SPLITS,
    "caller": cells.CALLERS,
    "sex": cells.SEXES,
    "label_source": cells.LABEL_SOURCES,
    "complete": cells.FLAGS,
    "synthetic": cells.FLAGS,
}
BLANK_ROW: dict[str, Any] = dict.fromkeys(ALIASES, "") | {
    "kind": "foreground", "caller": "certain", "start": np.nan, "end": np.nan, "distance_m": np.nan, "channel": 0,
    "file": "", "source": "", "row": 0,
}  # fmt: skip


@dataclass(frozen=True)
class Reading:
    """How to read tables whose own text leaves a doubt.

    Parameters
    ----------
    columns
        Our column names mapped to the table's, as in ``{"individual": "ring no."}``.
    dates
        ``"dmy"`` or ``"mdy"``, for dates such as 01/02/2024.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    dates: str | None = None


@dataclass(frozen=True)
class Manifest:
    """Clips as listed, before their audio is opened.

    ``rows`` has every column of ``BLANK_ROW``, parsed; ``typed`` has the same rows as the user gave them. Rows with a
    fault are in neither, and are in ``problems``. ``own_headers`` name the typed columns that were not parsed.
    """

    rows: pd.DataFrame
    typed: pd.DataFrame
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    own_headers: list[str] = field(default_factory=list)

    def where(self, keep: Any) -> "Manifest":
        """The rows that a boolean mask keeps."""
        return replace(self, rows=self.rows[keep], typed=self.typed[keep])

    @property
    def own_columns(self) -> pd.DataFrame:
        """The columns that mean nothing to aaii, as typed, indexed by row number."""
        return self.typed[self.own_headers].set_axis(self.rows.row)


def complete_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Add the standard columns that a parsed table lacks."""
    missing = {name: blank for name, blank in BLANK_ROW.items() if name not in table}
    return table.assign(**missing).astype({name: object for name, blank in missing.items() if isinstance(blank, str)})


def withholding(rows: pd.DataFrame, files: Any) -> pd.DataFrame:
    """The rows with ``complete`` cleared for ``files``, some of whose calls are held back and must not be heard."""
    return rows.assign(complete=rows.complete.mask(rows.file.isin(files), ""))


def row_problem(row: Any, reason: str) -> Problem:
    """A fault of a manifest row, or of a file that was named directly."""
    return Problem(row.source, f"{row.path} {reason}.", row.row) if row.row else Problem(row.path, f"{reason}.")


def read_manifest(path: Path, reading: Reading | None = None, *, named: bool = True) -> Manifest:
    """Read a manifest. With ``named``, it must say which animal each foreground is."""
    reading = reading or Reading()
    if unknown := set(reading.columns) - set(ALIASES):
        raise InputError(f"--column {some(sorted(unknown))}: not a manifest column. They are {', '.join(ALIASES)}.")
    table = read_table(path, spellings(ALIASES, reading.columns))
    if table.empty:
        raise InputError(f"{path} lists no clips.")
    notes: list[str] = []
    aliases = ALIASES if named else ALIASES | {"individual": []}
    found = find_columns(table, aliases, path, reading.columns)
    if named and "cluster" in table and not reading.columns.get("individual"):
        names = table[found["individual"]] if "individual" in found else pd.Series([""])
        # In a census's table, a column such as "id" that differs in every row numbers the clips.
        if not any(names) or (names.is_unique and key(names.name) != "individual"):
            found["individual"] = "cluster"
    _release_foreign_columns(table, found, notes)
    for needed in ["path", "individual"][: 1 + named]:
        if needed not in found:
            raise InputError(
                f"{path} has no '{needed}' column, only {some(list(table.columns), 30)}. "
                f"Rename one, or pass --column {needed}=NAME."
            )
    problems: list[Problem] = []
    rows = parse_rows(table, found, str(path), reading, problems)
    rows["file"] = _locate(rows, path, problems, notes)
    if named:
        if found["individual"] == "cluster":
            rows.loc[(rows.individual == "") & (rows.kind == "foreground"), "caller"] = "unknown"
        cells.check_distinct(rows.individual, path)
        if rows.individual.nunique() > limits.ANIMALS:
            raise InputError(
                f"{path} names {rows.individual.nunique():,} animals, and the limit is {limits.ANIMALS:,}."
            )
    problems += _row_faults(rows, named)
    rows = withholding(rows, rows.file[rows.row.isin([problem.row for problem in problems])])
    typed = table.rename(columns={found["path"]: "path"})
    own = [name for name in table.columns if name not in (*found.values(), "path")]
    manifest = Manifest(rows.reset_index(drop=True), typed.reset_index(drop=True), sort_problems(problems), notes, own)
    return manifest.where(~manifest.rows.row.isin([problem.row for problem in problems]))


def read_inputs(sources: Sequence[Path], reading: Reading | None = None) -> Manifest:
    """Read any mixture of manifests, audio files and folders, in the order given. Names are not needed."""
    parts = []
    for source in sources:
        if source.suffix.lower() in SUFFIXES and not source.is_dir():
            parts.append(read_manifest(source, reading, named=False))
        elif files := audio_files([source]):
            typed = pd.DataFrame({"path": [file.as_posix() for file in files]}, dtype=object)
            rows = complete_rows(typed.assign(file=[str(file.absolute()) for file in files]))
            parts.append(Manifest(rows, typed))
    if not any(len(part.rows) + len(part.problems) for part in parts) or not any(map(Path.exists, sources)):
        raise InputError(f"{some(sources)}: no such file, or no audio files there.")
    return joined(parts)


def joined(parts: Sequence[Manifest]) -> Manifest:
    """The rows of one manifest after another."""
    return Manifest(
        pd.concat([part.rows for part in parts], ignore_index=True),
        pd.concat([part.typed for part in parts], ignore_index=True).fillna(""),
        [problem for part in parts for problem in part.problems],
        [note for part in parts for note in part.notes],
    )


def sort_problems(problems: Sequence[Problem]) -> list[Problem]:
    """Problems in the order of their rows."""
    return sorted(problems, key=lambda problem: (problem.source, problem.row or 0))


def parse_rows(
    table: pd.DataFrame, found: Mapping[str, str], source: str, reading: Reading, problems: list[Problem]
) -> pd.DataFrame:
    """Parse the standard columns of a table of text. ``found`` maps their names to its headers."""
    parsers: dict[str, Callable[[str], Any]] = {name: cells.keyword(words) for name, words in _KEYWORDS.items()}
    parsers |= {"channel": cells.channel, "time": cells.time_of_day, "distance_m": _distance}
    rows = pd.DataFrame({"source": source, "row": table.index}, index=table.index)
    for name in found.keys() & BLANK_ROW.keys():
        column = table[found[name]]
        if name == "date":
            parsers[name] = cells.date_parser(column, reading.dates, source)
        elif name in ("start", "end"):
            parsers[name] = cells.seconds_parser(column)
        elif name in _GROUPS:
            parsers[name] = _one_spelling()
        rows[name] = cells.parse_column(column, parsers.get(name, str), BLANK_ROW[name], source, problems)
    if "date" in found and "time" not in found:
        rows["time"] = cells.parse_column(
            table[found["date"]].map(cells.time_in_date), parsers["time"], "", source, problems
        )
    rows = complete_rows(rows)[list(BLANK_ROW)]
    names = {text: cells.name_and_caller(text) for text in rows.individual.unique()}
    doubt = [names[text][1] for text in rows.individual]
    rows["caller"] = rows.caller.where((rows.caller != "certain") | (rows.kind == "background"), doubt)
    rows["individual"] = pd.Series([names[text][0] for text in rows.individual], rows.index, object)
    return rows


def _distance(text: str) -> float:
    try:
        return cells.number(text.removesuffix("m").strip())
    except ValueError:
        return np.nan  # only groups the results, so "far" is no reason to lose a clip


def _one_spelling() -> Callable[[str], str]:
    first: dict[str, str] = {}
    return lambda text: first.setdefault(cells.label(text).casefold(), cells.label(text))


def _release_foreign_columns(table: pd.DataFrame, found: dict[str, str], notes: list[str]) -> None:
    """Pass through columns that have one of our names but plainly another meaning."""
    callers = {key(word) for word in cells.CALLERS}
    if "caller" in found and "individual" not in found and not callers & set(map(key, table[found["caller"]])):
        found["individual"] = found.pop("caller")
    if "kind" in found and len(values := table[found["kind"]].unique()) == 1:
        try:
            cells.keyword(cells.KINDS)(values[0])
        except ValueError:
            notes.append(
                f"The column '{found.pop('kind')}' says '{values[0]}' throughout, so every row is a foreground."
            )


def _locate(rows: pd.DataFrame, manifest: Path, problems: list[Problem], notes: list[str]) -> pd.Series:
    files = pd.Series("", rows.index, object)
    for root, paths in rows.path.groupby(rows.audio_root):
        locator = Locator(manifest.parent / str(root))
        files[paths.index] = cells.parse_column(paths.rename("path"), locator, "", str(manifest), problems)
        if locator.searched:
            notes.append(
                f"{counted(len(locator.searched), 'file', 'was', 'were')} not at the path typed, but under "
                f"{locator.folder}."
            )
    return files


def _row_faults(rows: pd.DataFrame, named: bool) -> list[Problem]:
    foreground = rows.kind == "foreground"
    faults = {
        "'start' is negative.": rows.start < 0,
        "'end' is not after 'start'.": rows.end <= rows.start.fillna(0),
        "a background cannot hold a call, but 'caller' says that this one does.": ~foreground
        & (rows.caller != "certain"),
    }
    if named:
        faults["'individual' is blank. Name the animal, or set 'caller' to unknown."] = (
            foreground & (rows.caller == "certain") & (rows.individual == "")
        )
        faults["'split' is blank, though other rows have one. Give train, validation or test."] = (rows.split == "") & (
            rows.split != ""
        ).any()
    return [Problem(rows.source[row], reason, row) for reason, bad in faults.items() for row in rows.index[bad]]
