"""The one table reader, and the writer whose files it reads back unchanged.

A table is a data frame of text whose index is each row's number in the file, as a spreadsheet shows it.
"""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, time
from pathlib import Path

import pandas as pd

from aaii import limits
from aaii.errors import InputError, some

SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx"})
_SEPARATORS = ",\t;|"
_HEADER_SEARCH_ROWS = 50
# A spreadsheet would run such a cell as a formula. It is written with one more apostrophe, and read with one less.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d+\.?\d*(e[+-]?\d+)?")

Row = tuple[int, list[str]]


def key(name: str) -> str:
    """A header or keyword without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def read_text(path: Path) -> str:
    """A text file in UTF-8, UTF-16 or Windows-1252."""
    from bs4 import UnicodeDammit

    _check_size(path)
    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_table(path: Path, expected: Collection[str] = ()) -> pd.DataFrame:
    """Read a CSV, TSV or .xlsx table. Headers in ``expected`` help to tell the header row from a title above it."""
    known = {key(name) for name in expected}
    rows = _sheet_rows(path, known) if path.suffix.lower() == ".xlsx" else _text_rows(path, known)
    if not rows:
        raise InputError(f"{path} is empty.")
    if len(rows) > limits.TABLE_ROWS + 1:
        raise InputError(f"{path} has {len(rows) - 1:,} rows, and the limit is {limits.TABLE_ROWS:,}. Split it.")
    at = _header_position(rows, known)[1]
    header = [" ".join(name.split()) for name in rows[at][1]]
    repeated = [name for name, count in Counter(map(str.casefold, header)).items() if name and count > 1]
    if repeated:
        raise InputError(f"{path}, row {rows[at][0]}: the column {some(repeated)} appears twice. Rename one.")
    width = max(len(cells) for _, cells in rows[at:])
    body = [(number, cells) for number, cells in rows[at + 1 :] if cells != rows[at][1]]
    for number, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, row {number}: {len(cells)} cells under {len(header)} headers. "
                "Put quotes round any value that holds the separator, or name the extra column."
            )
    header += [""] * (width - len(header))
    table = pd.DataFrame(
        [cells + [""] * (width - len(cells)) for _, cells in body],
        index=[number for number, _ in body],
        columns=[name or f"column {position}" for position, name in enumerate(header, 1)],
        dtype=object,
    )
    return table.loc[:, [bool(name) or any(table.iloc[:, position]) for position, name in enumerate(header)]]


def find_columns(
    table: pd.DataFrame, aliases: Mapping[str, Sequence[str]], source: object, chosen: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Map each of our column names to the table's header for it.

    A header that spells our name wins over the ``aliases``. ``chosen`` is the user's own mapping, in which an empty
    header means that the table has no such column.
    """
    chosen = {ours: theirs for ours, theirs in (chosen or {}).items() if ours in aliases}
    taken = {key(theirs) for theirs in chosen.values()}
    found = {}
    for ours, others in aliases.items():
        if ours in chosen:
            matches = [name for name in table.columns if chosen[ours] and key(name) == key(chosen[ours])]
            if chosen[ours] and not matches:
                raise InputError(f"{source} has no column '{chosen[ours]}'. It has: {some(list(table.columns), 30)}.")
        else:
            free = [name for name in table.columns if key(name) not in taken]
            spellings = {key(other) for other in others}
            matches = [name for name in free if key(name) == key(ours)] or [n for n in free if key(n) in spellings]
        if len(matches) > 1:
            raise InputError(
                f"{source}: any of the columns {some(matches)} could be '{ours}'. "
                f'Say which, as in --column "{ours}={matches[0]}".'
            )
        if matches:
            found[ours] = matches[0]
    return found


def spellings(aliases: Mapping[str, Sequence[str]], chosen: Mapping[str, str] | None = None) -> list[str]:
    """Every header that :func:`find_columns` would recognise."""
    return [
        *aliases,
        *(other for others in aliases.values() for other in others),
        *filter(None, (chosen or {}).values()),
    ]


def apart_from(typed: pd.DataFrame, ours: Collection[str]) -> pd.DataFrame:
    """The user's columns, with the prefix ``input_`` on any that has one of our names, or looks like a probability."""
    names = {name: name for name in typed.columns}
    for name in (name for name in typed.columns if name in ours or name.startswith("p_")):
        while names[name] in typed or list(names.values()).count(names[name]) > 1:
            names[name] = f"input_{names[name]}"
    return typed.rename(columns=names)


def write_table(table: pd.DataFrame, path: Path, separator: str = ",") -> None:
    """Write a UTF-8 table in which no text can run as a spreadsheet formula."""
    safe = table.copy(deep=False)
    for name in safe.columns:
        if not pd.api.types.is_numeric_dtype(safe[name]):
            safe[name] = safe[name].map(protect)
    safe.columns = pd.Index([protect(name) for name in safe.columns])
    safe.to_csv(path, sep=separator, index=False, lineterminator="\n", encoding="utf-8", errors="backslashreplace")


def protect(cell: object) -> object:
    """A cell as it is safe to write."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _unprotect(cell: str) -> str:
    """A cell as it was before :func:`protect`, without spaces round it."""
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _check_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a table." if path.is_dir() else f"{path} does not exist.")
    if path.stat().st_size > limits.TABLE_BYTES:
        raise InputError(f"{path} is larger than the limit for a table, {limits.TABLE_BYTES // 10**6} MB. Split it.")


def _header_position(rows: Sequence[Row], known: Collection[str]) -> tuple[tuple[int, int], int]:
    """How much the best of the first rows looks like a header, and its position."""
    top = [cells for _, cells in rows[:_HEADER_SEARCH_ROWS]]
    likeness = [(len({key(cell) for cell in cells if key(cell) in known}), sum(map(bool, cells))) for cells in top]
    if not likeness:
        return (0, 0), 0
    best = max(likeness)
    if best[0]:
        return best, next(
            at for at, (hits, filled) in enumerate(likeness) if hits == best[0] and filled >= min(2, best[1])
        )
    return best, next(at for at, (_, filled) in enumerate(likeness) if 2 * filled > best[1])


def split_rows(text: str, separator: str, strict: bool) -> list[Row]:
    """The rows that hold anything, each with its line number."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=strict)
    rows = ((reader.line_num, [_unprotect(cell) for cell in cells]) for cells in reader)
    return [row for row in rows if any(row[1])]


def _text_rows(path: Path, known: Collection[str]) -> list[Row]:
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8) or .xlsx.")
    if text.count("\n") > 2 * limits.TABLE_ROWS:
        raise InputError(f"{path} has more rows than the limit, {limits.TABLE_ROWS:,}. Split it.")
    try:
        separator = max(
            _SEPARATORS, key=lambda mark: _header_position(split_rows(text[:50_000], mark, False), known)[0]
        )
        rows = split_rows(text, separator, False)
        if any("\n" in cell for _, cells in rows for cell in cells):  # an unclosed quote would swallow later rows
            split_rows(text, separator, True)
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table ({error}). Look for a quote that is not closed.") from error
    return rows


def _sheet_rows(path: Path, known: Collection[str]) -> list[Row]:
    import openpyxl

    _check_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * limits.TABLE_BYTES:
                raise InputError(f"{path} unpacks to more than the limit for a table. Split it.")
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable .xlsx workbook ({error}). Save it again, or as CSV.") from error
    sheets = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        rows = [(number, [_cell_text(cell) for cell in cells]) for number, cells in enumerate(sheet.iter_rows(), 1)]
        if filled := [row for row in rows if any(row[1])]:
            sheets[sheet.title] = filled
    hits = {title: _header_position(rows, known)[0][0] for title, rows in sheets.items()}
    best = [title for title in sheets if hits[title] == max(hits.values())]
    if len(best) > 1:
        raise InputError(f"{path}: any of the sheets {some(best)} could be the table. Save it alone in a workbook.")
    return sheets[best[0]] if best else []


def _cell_text(cell: object) -> str:
    value, shown = getattr(cell, "value", None), getattr(cell, "number_format", None) or ""
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, int) and set(shown) == {"0"}:  # a ring number shown as 007
        return str(value).zfill(len(shown))
    return "" if value is None else _unprotect(str(value))
