"""``aaii history``: from identifications to capture histories."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
from scipy.stats import betabinom

from aaii.audio.metadata import from_name
from aaii.data import cells
from aaii.data.clips import encounters
from aaii.data.manifest import ALIASES, Reading, parse_rows
from aaii.data.table import find_columns, read_table, spellings, write_table
from aaii.errors import InputError, Problem, some
from aaii.evaluation.pooling import deviates, strongest_p
from aaii.output import PathLike, check_file, writing_file
from aaii.recipes.gate import FALSE_ACCEPT
from aaii.words import counted
from aaii.workflows.sources import paths

# The chance of a false capture that each test of an animal and occasion may run.
_FALSE_CAPTURE = 0.03
# For tables with decisions only: a stranger's own rate of acceptance varies about FALSE_ACCEPT with this concentration.
_CONCENTRATION = 3
_PERIODS = {"day": "D", "week": "W-SUN", "year": "Y"}
_MOST_OCCASIONS = 20_000
_CONTEXT = {name: ALIASES[name] for name in ("path", "date", "site", "recorder", "encounter", "synthetic")}
_ANSWERS: dict[str, list[str]] = {"best_match": [], "decision": [], "stranger_p": [], "synthetic_model": []}
_DECISIONS: dict[str, list[str]] = {"confirmed": [], "known": [], "unsure": [], "unknown": []}


@dataclass(frozen=True)
class History:
    """``table`` has 1 for captured, 0 for not, and blank for not recorded; ``evidence`` has the test behind each."""

    table: pd.DataFrame
    rmark: pd.DataFrame = field(repr=False)
    evidence: pd.DataFrame = field(repr=False)
    notes: list[str]
    skipped: list[Problem]


def history(
    identifications: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    by: str = "day",
    effort: PathLike | None = None,
    reading: Reading | None = None,
) -> History:
    """An individual-by-occasion table. Beside ``out`` go a ``.txt`` for RMark, an ``.inp`` for MARK, and the evidence.

    Parameters
    ----------
    by
        ``day``, ``week`` (ISO weeks) or ``year``.
    effort
        A table with a ``date``, and perhaps a ``site`` or ``recorder``, for each time that one ran. By default, the
        ``effort.csv`` beside a scan's ``events.csv``.
    """
    if by not in _PERIODS:
        raise InputError(f"--by is '{by}'. Choose day, week or year.")
    reading, sources, target = reading or Reading(), paths(identifications), Path(out or "history.csv")
    efforts = (
        [Path(effort)]
        if effort
        else [
            path
            for source in sources
            if source.name == "events.csv" and (path := source.with_name("effort.csv")).exists()
        ]
    )
    beside = [target.with_name(f"{target.stem}{ending}") for ending in ("-rmark.txt", ".inp", "-evidence.csv")]
    for path in [target, *beside] if out else []:
        check_file(path, [*sources, *efforts])
    skipped: list[Problem] = []
    calls = pd.concat([_read(source, reading, by, skipped, answers=True) for source in sources], ignore_index=True)
    if calls.empty:
        raise InputError("\n".join([*map(str, skipped[:20]), "No identification has a date. Add a 'date' column."]))
    cells.check_distinct(calls.best_match, sources[0])
    running = [_effort(path, calls, reading, by, skipped) for path in efforts]
    recorded = pd.concat([calls, *running], ignore_index=True)
    occasions = pd.period_range(recorded.occasion.min(), recorded.occasion.max())
    if len(occasions) > _MOST_OCCASIONS:
        raise InputError(
            f"The dates run from {occasions[0]} to {occasions[-1]}: more than {_MOST_OCCASIONS:,} "
            "occasions. Look for a mistyped year."
        )
    place = next(iter(_places(recorded)), None)
    evidence = _evidence(calls[calls.best_match != ""], place or next(iter(_places(calls)), None))
    captured = evidence[evidence.captured]
    rows = {}
    for name in sorted(evidence.individual.unique()):
        own = captured[captured.individual == name]
        listened = recorded[recorded[place].str.casefold().isin(own.place)] if place and len(own) else recorded
        rows[name] = np.where(occasions.isin(own.occasion), "1", np.where(occasions.isin(listened.occasion), "0", ""))
    labels = {
        period: "{}-W{:02}".format(*period.start_time.isocalendar()) if by == "week" else str(period)
        for period in occasions
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=list(labels.values())).rename_axis("individual").reset_index()
    seen = {name: "".join(mark or "." for mark in marks) for name, marks in rows.items() if "1" in marks}
    # RMark and MARK end a field at a space, and have their own uses for these marks.
    rmark = pd.DataFrame({"ch": list(seen.values()), "individual": [re.sub(r"[\s*;#'\"]", "_", name) for name in seen]})
    evidence = evidence.assign(occasion=evidence.occasion.map(labels))
    notes = ["These identifications come from synthetic data or a synthetic model."] * bool(calls.synthetic.any())
    if not efforts:
        notes.append("No effort table was given, so an occasion without any identification counts as not recorded.")
    likely = evidence[2 * evidence.known > evidence.encounters]
    if missed := sorted(_pairs(likely) - _pairs(evidence[evidence.captured])):
        notes.append(
            f"Mostly 'known', but a stranger could have scored as well, so no capture: "
            f"{some([f'{name} on {when}' for name, when in missed])}. "
            "If you check such a call and agree, set its decision to 'confirmed'."
        )
    if len(seen) < len(rows):
        notes.append(f"There is no capture history for {counted(len(rows) - len(seen), 'animal')} never captured.")
    if out is not None:
        with writing_file(target) as partial:
            write_table(table, partial)
            write_table(rmark, partial.with_name(beside[0].name), "\t")
            lines = (f"/* {row.individual} */ {row.ch} 1;\n" for row in rmark.itertuples())
            partial.with_name(beside[1].name).write_text("".join(lines), encoding="utf-8")
            write_table(evidence, partial.with_name(beside[2].name))
    return History(table, rmark, evidence, notes, skipped)


def _pairs(evidence: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(evidence.individual, evidence.occasion, strict=True))


def _places(rows: pd.DataFrame) -> list[str]:
    """The columns that say where every row was recorded."""
    return [name for name in ("site", "recorder") if (rows[name] != "").all()]


def _effort(path: Path, calls: pd.DataFrame, reading: Reading, by: str, skipped: list[Problem]) -> pd.DataFrame:
    """An effort table, if it can say where and when each animal could have been heard."""
    faults: list[Problem] = []
    rows = _read(path, reading, by, faults, answers=False)
    if rows.empty and faults:
        raise InputError(f"{faults[0]}\nAn effort table needs a row for each date on which a recorder ran.")
    several = [name for name in _places(rows) if rows[name].nunique() > 1]
    if several and not set(_places(rows)) & set(_places(calls)):
        raise InputError(
            f"{path} gives the effort by {several[0]}, but not every identification has a '{several[0]}'. Give both "
            "tables the same column, 'site' or 'recorder', or remove it if every animal could be heard everywhere."
        )
    skipped += faults
    return rows


def _read(path: Path, reading: Reading, by: str, skipped: list[Problem], answers: bool) -> pd.DataFrame:
    """Identifications or effort, with each row's occasion. A row without a date takes the one in its file's name."""
    aliases = _CONTEXT | (_ANSWERS if answers else {"seconds": ["hours", "minutes", "effort"]})
    table = read_table(path, spellings(aliases, reading.columns))
    found = find_columns(table, aliases, path, reading.columns if answers else None)
    if answers and not {"best_match", "decision"} <= found.keys():
        raise InputError(
            f"{path} needs the columns 'best_match' and 'decision', as `aaii identify` and `aaii scan` write them."
        )
    problems: list[Problem] = []
    rows = parse_rows(table, found, str(path), reading, problems)

    def parsed(name: str, parse: object, blank: object) -> object:
        return cells.parse_column(table[found[name]], parse, blank, str(path), problems) if name in found else blank  # type: ignore[arg-type]

    rows = rows.assign(
        best_match=parsed("best_match", str, ""), decision=parsed("decision", cells.keyword(_DECISIONS), ""),
        stranger_p=parsed("stranger_p", cells.number, np.nan), seconds=parsed("seconds", cells.seconds, 1.0),
        synthetic=(rows.synthetic != "") | ("synthetic_model" in found),
    )  # fmt: skip
    undated = rows.path[rows.date == ""]
    rows.loc[undated.index, "date"] = undated.map(
        {file: from_name(PureWindowsPath(file).name).at(0)[0] for file in undated.unique()}
    )
    faulty = {problem.row for problem in problems}
    problems += [
        Problem(str(path), "has no date, in a column or in its file's name.", row)
        for row in rows.index[rows.date == ""]
        if row not in faulty
    ]
    skipped += problems
    rows = rows[~rows.index.isin([problem.row for problem in problems]) & (rows.seconds != 0)]
    return rows.assign(occasion=pd.PeriodIndex(rows.date, freq="D").asfreq(_PERIODS[by]))


def _evidence(calls: pd.DataFrame, place: str | None) -> pd.DataFrame:
    """For each animal, occasion and place, the chance that a stranger would have given calls so like the animal's."""
    known = calls.decision.isin(["known", "confirmed"])
    if not known.any() and calls.stranger_p.isna().all():
        raise InputError("No call is decided 'known'. A model needs four animals or more to tell them from strangers.")
    # A call that a person has overruled as unknown no longer speaks for the animal.
    p = calls.stranger_p.where(calls.decision != "unknown", calls.stranger_p.clip(lower=FALSE_ACCEPT))
    keys = ["individual", "occasion", "place"]
    each = pd.DataFrame(
        {
            "individual": calls.best_match, "occasion": calls.occasion,
            "place": calls[place].str.casefold() if place else "",
            "encounter": encounters(calls), "deviate": deviates(p), "known": known, "graded": p.notna(),
            "confirmed": calls.decision == "confirmed",
        }
    ).groupby([*keys, "encounter"]).mean()  # fmt: skip
    table = each.groupby(keys).agg(
        encounters=("known", "size"),
        known=("known", "sum"),
        pooled=("deviate", lambda own: strongest_p(own.to_numpy())),
        graded=("graded", "min"),
        confirmed=("confirmed", "any"),
    )
    counted = betabinom.sf(
        table.known.round() - 1, table.encounters, _CONCENTRATION * FALSE_ACCEPT, _CONCENTRATION * (1 - FALSE_ACCEPT)
    )
    table["stranger_p"] = np.where(table.graded == 1, table.pooled, counted)
    places = table.groupby(keys[:2]).encounters.transform("size")
    return (
        table.drop(columns=["pooled", "graded"])
        .assign(captured=(table.stranger_p * places <= _FALSE_CAPTURE) & (table.known > 0) | table.confirmed)
        .round({"known": 2, "stranger_p": 6})
        .reset_index()
    )
