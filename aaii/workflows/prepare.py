"""``aaii prepare``: from recordings, annotations and a field sheet to a manifest. Nothing is cut or copied."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from aaii.data import cells
from aaii.data.annotations import labels_as_names
from aaii.data.load import END_TOLERANCE_S
from aaii.data.locate import relative
from aaii.data.manifest import ALIASES, BLANK_ROW, Reading, row_problem, sort_problems
from aaii.data.sheet import is_sheet, join_sheet
from aaii.data.survey import Survey
from aaii.data.table import key as spelling
from aaii.data.table import spellings, write_table
from aaii.errors import InputError, Problem, some
from aaii.output import PathLike, check_file, writing_file
from aaii.parallel import cores
from aaii.words import counted
from aaii.workflows.backgrounds import find_backgrounds
from aaii.workflows.sources import paths

_FIRST = ["path", "start", "end", "individual", "kind"]
_SAME_CALL = ["file", "start", "end", "channel"]


@dataclass(frozen=True)
class Preparation:
    """``table`` is the manifest, with paths from the output's folder or, without one, the current folder."""

    table: pd.DataFrame = field(repr=False)
    headline: str
    notes: list[str]
    skipped: list[Problem]


def prepare(
    folder: PathLike,
    *,
    out: PathLike | None = None,
    annotations: PathLike | Sequence[PathLike] = (),
    sheet: PathLike | None = None,
    key: str | None = None,
    only: Sequence[str] = (),
    backgrounds: int = 1,
    margin: float = 0.5,
    complete: bool = False,
    split: str | None = None,
    reading: Reading | None = None,
    jobs: int | None = None,
) -> Preparation:
    """Build a manifest from a folder of annotated recordings, or of a folder of clips for each animal.

    Parameters
    ----------
    annotations, sheet
        By default, those found in the folder.
    key
        ``"SHEET"`` or ``"ANNOTATION=SHEET"``: the columns that join the two, if that is not plain from their values.
    only
        Conditions such as ``"Species=OVEN"``. Other annotations are not calls, but backgrounds still avoid them.
    backgrounds, margin
        How many backgrounds to find for each call, and the seconds to keep between them and any annotation.
    """
    reading = reading or Reading()
    if split not in (None, "train", "validation", "test"):
        raise InputError(f"--split is '{split}'. Choose train, validation or test.")
    if out is not None:
        check_file(Path(out), [sheet, *paths(annotations)])
    with cores(jobs):
        survey = Survey.of(Path(folder), paths(annotations), [Path(path) for path in (out, sheet) if path], reading)
        rows, extra = _calls(survey, Path(sheet) if sheet else _the_sheet(survey), key, reading)
        marked = rows[rows.end >= rows.start]
        rows = _usable(rows[_wanted(rows, extra, only, survey)], survey)
        if rows.empty:
            raise InputError(
                "\n".join([*map(str, survey.problems), f"No call could be placed in a recording in {folder}."])
            )
        cells.check_distinct(rows.individual, folder)
        rows = rows.assign(extra=rows.index)
        calls = rows[(rows.kind == "foreground") & (rows.caller == "certain") & rows.end.notna()]
        if backgrounds and len(calls):
            seconds = {file: facts.seconds for file, facts in survey.recordings.items()}
            found, passed = find_backgrounds(calls, marked, seconds, backgrounds, margin)
            if passed:
                survey.notes.append(
                    f"{counted(passed, 'possible background', 'was', 'were')} passed over for sounding like an "
                    "unannotated call."
                )
            if lacking := len(set(calls.extra) - set(found.extra)):
                survey.notes.append(
                    f"{counted(lacking, 'call', 'has', 'have')} no background: no free, quiet stretch of like length "
                    "was near."
                )
            rows = pd.concat(
                [rows, found.assign(extra=-1), _empty_recordings(survey, marked, calls)], ignore_index=True
            )
    rows = _dated(rows, survey).assign(
        **({"complete": "yes"} if complete else {}), **({"split": split} if split else {})
    )
    table = _manifest(rows, extra, Path(out).parent if out else Path())
    if out is not None:
        with writing_file(Path(out)) as partial:
            write_table(table, partial)
    spoken = rows[rows.kind == "foreground"]
    names = sorted(set(spoken.individual[spoken.caller == "certain"]))
    counts = ", ".join(f"{count} {caller}" for caller, count in spoken.caller.value_counts().items())
    headline = (
        f"{counted(len(spoken), 'call')} ({counts}) and {counted(len(rows) - len(spoken), 'background')} in "
        f"{counted(rows.file.nunique(), 'recording')}. {counted(len(names), 'animal')}: {some(names, 12)}"
    )
    return Preparation(table, headline, survey.notes, sort_problems(survey.problems))


def _the_sheet(survey: Survey) -> Path | None:
    if len(survey.sheets) > 1:
        raise InputError(f"Any of {some(survey.sheets)} could be the field sheet. Name it with --sheet.")
    return survey.sheets[0] if survey.sheets else None


def _calls(survey: Survey, sheet: Path | None, key: str | None, reading: Reading) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every annotation that has a recording, or else every clip, with its animal; and their other columns."""
    if not survey.annotations:
        rows, extra = survey.clips(), pd.DataFrame(index=range(len(survey.recordings)))
        if sheet and (rows.individual != "").any():
            rows = rows.assign(label=rows.individual)
    else:
        parts = [part if sheet and is_sheet(sheet, reading) else labels_as_names(part) for part in survey.annotations]
        rows = pd.concat([part.rows for part in parts], ignore_index=True)
        extra = pd.concat([part.extra for part in parts], ignore_index=True).reindex(rows.index).fillna("")
        rows = rows[rows.file != ""]
        rows = rows.assign(path=[relative(file, survey.folder) for file in rows.file])
        if unmarked := sorted(set(survey.recordings) - survey.checked):
            survey.notes.append(
                f"{counted(len(unmarked), 'recording', 'has', 'have')} no annotations, and had to be left out: "
                f"{some([Path(file).name for file in unmarked])}."
            )
    if sheet and len(rows):
        rows = rows.assign(
            recorder=rows.recorder.where(
                rows.recorder != "",
                [survey.recordings[file].origin.recorder if file in survey.recordings else "" for file in rows.file],
            )
        )
        named = rows.individual
        rows, extra, notes = join_sheet(
            rows if survey.annotations else rows.assign(individual=""), extra.loc[rows.index], sheet, key, reading
        )
        rows["individual"] = rows.individual.where(rows.individual != "", named)
        survey.notes += notes
    nameless = (rows.kind == "foreground") & (rows.individual == "") & rows.caller.isin(["certain", "uncertain"])
    return rows.assign(caller=rows.caller.mask(nameless, "unknown")), extra


def _wanted(rows: pd.DataFrame, extra: pd.DataFrame, only: Sequence[str], survey: Survey) -> pd.Series:
    columns = {spelling(name): column for name, column in [*rows.items(), *extra.loc[rows.index].items()]}
    values: dict[str, set[str]] = {}
    for name, _, value in (condition.partition("=") for condition in only):
        if spelling(name) not in columns:
            raise InputError(
                f"--only {name}={value}: there is no such column. There are: "
                f"{some([*extra.columns, 'label', 'individual'], 30)}."
            )
        values.setdefault(spelling(name), set()).add(value.strip().casefold())
    wanted = pd.Series(True, rows.index)
    for name, allowed in values.items():
        wanted &= columns[name].astype(str).str.casefold().isin(allowed)
    if not wanted.all():
        survey.notes.append(
            f"{counted((~wanted).sum(), 'annotation', 'does', 'do')} not meet --only. Such stretches are not calls, "
            "and backgrounds avoid them."
        )
    return wanted


def _usable(rows: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """The rows that lie within a readable recording, each call once. The others go to the survey's problems."""
    rows, kept = rows[~rows.bad], []
    for row in rows.itertuples():
        facts = survey.recordings.get(row.file)
        if facts is None:
            survey.problems.append(row_problem(row, f"is not a readable recording in {survey.folder}"))
        elif row.end > facts.seconds + END_TOLERANCE_S:
            survey.problems.append(
                row_problem(row, f"ends at {facts.seconds:.3f} s, before this annotation does ({row.end:g} s)")
            )
        elif row.channel > facts.channels:
            survey.problems.append(
                row_problem(row, f"has {counted(facts.channels, 'channel')}, so there is no channel {row.channel}")
            )
        else:
            kept.append(row.Index)
    rows = rows.loc[kept]
    mono = rows.file.map(lambda file: survey.recordings[file].channels == 1).astype(bool)
    same = rows.assign(channel=rows.channel.mask(mono, 0), start=rows.start.round(5), end=rows.end.round(5))
    if (repeated := same.duplicated([*_SAME_CALL, "individual", "caller"])).any():
        survey.notes.append(
            f"{counted(repeated.sum(), 'annotation', 'repeats', 'repeat')} another exactly. Each counts once."
        )
    rows, same = rows[~repeated], same[~repeated]
    if (disputed := same.duplicated(_SAME_CALL, keep=False) & (rows.caller == "certain")).any():
        survey.notes.append(
            f"{counted(disputed.sum(), 'annotation')} give the same stretch to different callers, and are marked "
            "uncertain."
        )
    # A Raven selection that spans several channels is one call.
    spread = (
        (rows.selection != "") & rows.duplicated(["source", "selection", "file"], keep=False) & (rows.encounter == "")
    )
    return rows.assign(
        caller=rows.caller.mask(disputed, "uncertain"),
        encounter=rows.encounter.mask(spread, rows.path + " #" + rows.selection),
    )


def _empty_recordings(survey: Survey, marked: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    """A background of nobody's from each recording that was checked and holds nothing."""
    files = sorted(survey.checked & survey.recordings.keys() - set(marked.file))
    if files:
        survey.notes.append(
            f"{counted(len(files), 'checked recording', 'holds', 'hold')} no calls; each gives a background."
        )
    length = round(float((calls.end - calls.start).median()), 3)
    known = {"kind": "background", "start": 0.0, "complete": "yes", "label": "", "extra": -1}
    return pd.DataFrame(
        [BLANK_ROW | known | {"file": file, "end": min(length, survey.recordings[file].seconds)} for file in files]
    )


def _dated(rows: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Fill in what the recordings say of themselves, where the annotations and the sheet say nothing."""
    origins = [survey.recordings[file].origin for file in rows.file]
    dates, times = zip(
        *(origin.at(start) for origin, start in zip(origins, rows.start.fillna(0), strict=True)), strict=True
    )
    own = {
        "date": dates,
        "time": np.where((rows.date == "") | (rows.date == dates), times, ""),
        "recorder": [origin.recorder for origin in origins],
        "split": [survey.split_of(file) for file in rows.file],
    }
    return rows.assign(
        **{name: rows[name].where(rows[name] != "", np.array(values, object)) for name, values in own.items()}
    )


def _manifest(rows: pd.DataFrame, extra: pd.DataFrame, folder: Path) -> pd.DataFrame:
    rows = rows.sort_values(["file", "start", "channel"], kind="stable").reset_index(drop=True)
    rows["path"] = rows.file.map({file: relative(file, folder) for file in rows.file.unique()})
    table = rows[[*_FIRST, *(name for name in ALIASES if name not in _FIRST), "label"]].assign(
        channel=rows.channel.replace(0, "")
    )
    # A passed-through column must not be taken for a standard one when the manifest is read.
    standard = set(map(spelling, spellings(ALIASES)))
    others = extra.rename(columns=lambda name: f"annotation {name}" if spelling(name) in standard | {"label"} else name)
    table = table.join(others.reindex(rows.extra).reset_index(drop=True))
    said = table.notna() & (table != "") & (table != "certain")
    return table.loc[:, said.any() | (table.columns == "individual")]
