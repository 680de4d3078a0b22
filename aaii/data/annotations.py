"""Read annotations: Raven selection tables, Audacity labels, RookID tables and any table of start and end times."""

import re
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

import pandas as pd

from aaii.data import cells
from aaii.data.manifest import ALIASES, Reading, parse_rows
from aaii.data.table import find_columns, key, read_table, read_text, spellings, split_rows
from aaii.errors import InputError, Problem

_ALIASES = ALIASES | {"label": ["annotation"], "selection": [], "file_offset": ["file offset (s)"], "view": []}
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")
_TIMES = re.compile(rf'(?m)(?:^|(?<=\r)) *"?{_NUMBER.pattern}"? *([\t;,]) *"?{_NUMBER.pattern}"? *(?:[\t;,\r]|$)')
_ROOKID_CALLERS = {"Inc": "unknown", "Pls": "multiple"}


@dataclass(frozen=True)
class Annotations:
    """One file's annotations.

    ``rows`` has the manifest's columns, with times from the start of each row's own recording, and ``label`` and
    ``selection``. ``extra`` has the file's other columns as text. ``named`` says that a column names the animals.
    """

    path: Path
    rows: pd.DataFrame
    extra: pd.DataFrame
    named: bool
    problems: list[Problem]


def read_annotations(path: Path, reading: Reading) -> Annotations | None:
    """The annotations in a file, or None if it is a table without start and end times."""
    table = _audacity(path) if path.suffix.lower() == ".txt" else None
    if table is None:
        table = read_table(path, [*spellings(_ALIASES, reading.columns), "source", "event"])
    headers = {key(name): name for name in table.columns}
    raven, rookid = "begintimes" in headers, {"source", "event", "start", "end"} <= headers.keys()
    defaults = {"individual": headers["source"]} if rookid else {}
    if "bestmatch" in headers and "individual" not in headers:
        defaults["individual"] = headers["bestmatch"]
    if raven and (located := headers.get("beginpath") or headers.get("beginfile")):
        defaults["path"] = located
    # One mapping serves the annotations and the field sheet, so a column that is not here may be there.
    chosen = defaults | {
        ours: theirs for ours, theirs in reading.columns.items() if not theirs or key(theirs) in headers
    }
    if (
        not {"start", "end"}
        <= find_columns(table, {name: ALIASES[name] for name in ("start", "end")}, path, chosen).keys()
    ):
        return None
    # A plain "id" beside times usually numbers the rows.
    numbering = "id" in headers and table[headers["id"]].is_unique and table[headers["id"]].str.isdigit().all()
    found = find_columns(table.drop(columns=[headers["id"]] if numbering else []), _ALIASES, path, chosen)
    if "view" in found:  # Raven lists a selection once for each view
        same = [found[name] for name in ("selection", "channel", "start", "end", "path") if name in found]
        selection = table.groupby(same, sort=False).ngroup()
        table = table.mask(table == "").groupby(selection).transform("first").fillna("")[~selection.duplicated()]
    problems: list[Problem] = []
    rows = parse_rows(table, found, str(path), reading, problems)
    rows = rows.assign(**{name: table[found[name]] if name in found else "" for name in ("label", "selection")})
    if "file_offset" in found:
        column = table[found["file_offset"]]
        offset = cells.parse_column(column, cells.seconds_parser(column), float("nan"), str(path), problems)
        rows = rows.assign(start=offset, end=(offset + rows.end - rows.start).round(9))
    elif raven and rows.path.nunique() > 1:
        raise InputError(
            f"{path} covers several files but has no 'File Offset (s)'. Add that measurement in Raven, and "
            "save it again."
        )
    if rookid:
        doubt = rows.individual.map(_ROOKID_CALLERS)
        rows = rows.assign(
            caller=doubt.fillna(rows.caller), individual=rows.individual.where(doubt.isna(), ""), complete="yes"
        )
    elif found.get("individual") == headers.get("bestmatch", "") and "decision" in headers:
        rows["caller"] = (
            table[headers["decision"]].map({"unsure": "uncertain", "unknown": "unknown"}).fillna(rows.caller)
        )
    faulty = {problem.row for problem in problems}
    timeless = ~(rows.end > rows.start) | (rows.start < 0)
    problems += [
        Problem(str(path), "needs a start, from 0, and a later end.", row)
        for row in rows.index[timeless]
        if row not in faulty
    ]
    extra = table.drop(columns=[name for name in table.columns if name in found.values() or key(name) == "beginfile"])
    return Annotations(
        path, rows.assign(bad=timeless | rows.index.isin(faulty)), extra, "individual" in found, problems
    )


def labels_as_names(annotations: Annotations) -> Annotations:
    """Where no column names the animals and there is no sheet to look them up in, the labels are the names."""
    if annotations.named:
        return annotations
    names = [cells.name_and_caller(label) for label in annotations.rows.label]
    rows = annotations.rows.assign(
        individual=[name for name, _ in names], caller=[caller for _, caller in names], label=""
    )
    return replace(annotations, rows=rows, named=True)


def _audacity(path: Path) -> pd.DataFrame | None:
    """Rows of start, end and label with no header. A row that begins with a backslash holds frequencies."""
    text = read_text(path)
    if not text.strip():
        return pd.DataFrame(columns=["start", "end", "label"], dtype=object)
    if re.search(r"(?i)\b(start|begin|onset)", _TIMES.split(text, maxsplit=1)[0]) or not (first := _TIMES.search(text)):
        return None
    rows = [(number, row) for number, row in split_rows(text, first[1], False) if not row[0].startswith("\\")]
    rows = list(dropwhile(lambda row: not _NUMBER.fullmatch(" ".join(row[1][1:2])), rows))
    if any(len(row) > 3 and any(row[3:]) for _, row in rows[:1]):
        return None  # a wider table, such as a field sheet whose first columns are numbers
    fields = [[row[0], "".join(row[1:2]), " ".join(row[2:]).strip()] for _, row in rows]
    return pd.DataFrame(fields, [number for number, _ in rows], ["start", "end", "label"], dtype=object)
