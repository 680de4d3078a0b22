"""Join a field sheet to annotations or clips."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

import pandas as pd

from aaii.audio.read import SUFFIXES
from aaii.data import cells
from aaii.data.manifest import ALIASES, BLANK_ROW, Reading, parse_rows
from aaii.data.table import find_columns, key, read_table, spellings
from aaii.errors import BadRowsError, InputError, Problem, some
from aaii.words import counted

_ALIASES = ALIASES | {"uncertain": ["unsure"]}
_OF_THE_RECORDING = {"path", "start", "end", "channel", "audio_root", "kind"}

Pairs = list[tuple[str, str]]


def is_sheet(path: Path, reading: Reading) -> bool:
    """Whether a table has a column that could name animals."""
    try:
        headers = set(map(key, read_table(path, spellings(_ALIASES, reading.columns)).columns))
    except InputError:
        return False
    return bool(
        headers
        & set(map(key, ["individual", *ALIASES["individual"], reading.columns.get("individual") or "individual"]))
    )


def join_sheet(
    rows: pd.DataFrame, extra: pd.DataFrame, path: Path, chosen_key: str | None, reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Fill in ``rows`` and add to ``extra`` from the sheet's matching rows, and say what was done."""
    sheet = read_table(path, spellings(_ALIASES, reading.columns))
    headers = set(map(key, sheet.columns))
    mapped = {ours: theirs for ours, theirs in reading.columns.items() if not theirs or key(theirs) in headers}
    ours = pd.concat(
        [rows[["label", "individual", "file", "selection", "recorder", "site", "encounter"]], extra], axis=1
    ).fillna("")
    pairs = _given_key(chosen_key, ours, sheet, path) if chosen_key else _likely_key(ours, sheet, path)
    # Beside a plainer name for the animal, a key called "id" is only the key.
    plain = sheet.drop(
        columns=[
            theirs
            for mine, theirs in pairs
            if key(theirs) == "id" and mine != "individual" and "individual" not in mapped
        ]
    )
    found = find_columns(plain, _ALIASES, path, mapped)
    found = {name: header for name, header in found.items() if name not in _OF_THE_RECORDING}
    problems: list[Problem] = []
    parsed = parse_rows(sheet, found, str(path), reading, problems)
    if "uncertain" in found:
        doubted = (
            cells.parse_column(sheet[found["uncertain"]], cells.keyword(cells.FLAGS), "", str(path), problems) != ""
        )
        parsed.loc[doubted & (parsed.caller == "certain"), "caller"] = "uncertain"
    wanted, offered = _keys(ours, sheet, pairs)
    differing = (
        parsed[list(found.keys() & BLANK_ROW.keys())].assign(key=offered, caller=parsed.caller).drop_duplicates()
    )
    problems += [
        Problem(str(path), f"'{key}' is also the key of a different row.", row)
        for row, key in differing.key[differing.key.duplicated(keep=False) & (differing.key != "")].items()
    ]
    if needed := [problem for problem in problems if offered[problem.row] in set(wanted) - {""}]:
        raise InputError(str(BadRowsError(needed)).rpartition("\n")[0] + "\nCorrect the sheet.")
    first = offered[(offered != "") & ~offered.duplicated()]
    match = wanted.map(pd.Series(first.index, first.to_numpy())).dropna().astype(int)
    rows, theirs = rows.copy(), parsed.loc[match].set_axis(match.index)
    for name in (found.keys() & BLANK_ROW.keys()) - {"individual", "caller"} | ({"time"} if "date" in found else set()):
        given = theirs[name][theirs[name].notna() & (theirs[name] != "")]
        rows.loc[given.index, name] = given
    if "individual" in found:
        # A name written in the annotation itself stands, unless it is the key.
        open_rows = match.index[(rows.individual[match.index] == "") | any(mine == "individual" for mine, _ in pairs)]
        rows.loc[open_rows, "individual"] = theirs.individual[open_rows]
    rows.loc[match.index, "caller"] = theirs.caller.where(theirs.caller != "certain", rows.caller[match.index])
    others = (
        sheet.drop(columns=[*found.values(), *(header for _, header in pairs)], errors="ignore")
        .loc[match]
        .set_axis(match.index)
    )
    others = others[[name for name in others.columns if key(name) not in set(map(key, spellings(ALIASES)))]]
    notes = [f"{path.name} was joined by {' and '.join(f'{mine} = {header}' for mine, header in pairs)}."]
    if absent := sorted(set(wanted.drop(match.index)) - {""}):
        notes.append(
            f"{counted(len(absent), 'key', 'is', 'are')} not in the sheet ({some(absent)}), so it says nothing of "
            "those calls."
        )
    return rows, extra.join(others.rename(columns={name: f"{name} (sheet)" for name in extra.columns})), notes


def _plain(text: str) -> str:
    """A key without its case and spacing, and as a whole number if a spreadsheet gave it decimals."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return f"{cells.number(text):.15g}" if re.fullmatch(r"\d+[.,](0+|\d+e\+?\d\d?)", text) else text


def _recording(depth: int) -> Callable[[str], str]:
    def tail(text: str) -> str:
        path = PureWindowsPath(cells.label(text).casefold())
        return "/".join((path.with_suffix("") if path.suffix in SUFFIXES else path).parts[-depth:])

    return tail


def _keys(ours: pd.DataFrame, sheet: pd.DataFrame, pairs: Pairs) -> tuple[pd.Series, pd.Series]:
    """The key of each of our rows and of the sheet's. Files match by name, and by folder too where names repeat."""
    sides: tuple[list[pd.Series], list[pd.Series]] = ([], [])
    for mine, theirs in pairs:
        spell: Callable[[str], str] = _plain
        if mine == "file":
            files = pd.Series(ours.file.unique())
            spell = _recording(next((depth for depth in range(1, 5) if files.map(_recording(depth)).is_unique), 1))
        for side, column in zip(sides, (ours[mine], sheet[theirs]), strict=True):
            side.append(column.map({text: spell(text) for text in column.unique()}))
    joined = [side[0] if len(side) == 1 else side[0] + " " + side[1] for side in sides]
    return joined[0], joined[1]


def _given_key(chosen: str, ours: pd.DataFrame, sheet: pd.DataFrame, path: Path) -> Pairs:
    mine, _, theirs = chosen.rpartition("=")
    header = next((name for name in sheet.columns if key(name) == key(theirs)), None)
    if header is None:
        raise InputError(f"--key: {path} has no column '{theirs}'. It has: {some(list(sheet.columns), 30)}.")
    if not mine:
        return _likely_key(ours, sheet[[header]], path)
    names = {key(name): "file" for name in ["path", *ALIASES["path"], "begin file"]} | {"annotation": "label"}
    names |= {key(name): name for name in ours.columns}
    if key(mine) not in names:
        raise InputError(f"--key: the annotations have no column '{mine}'. They have: {some(list(ours.columns), 30)}.")
    return [(names[key(mine)], header)]


def _likely_key(ours: pd.DataFrame, sheet: pd.DataFrame, path: Path) -> Pairs:
    """The one pair of columns whose values match, trying labels, then files, then columns of the same name."""

    def matches(pairs: Pairs) -> bool:
        wanted, offered = _keys(ours, sheet, pairs)
        values, offered = set(wanted) - {""}, offered[offered != ""]
        return 2 * len(values & set(offered)) >= min(
            len(values), offered.nunique()
        ) > 0 and 2 * offered.nunique() > len(offered)

    files = [header for header in sheet.columns if key(header) in map(key, ["path", *ALIASES["path"], "begin file"])]
    keylike = [header for header in sheet.columns if re.search("annotation|label|key|ref", key(header))]
    tiers = [
        [
            [("file", file), ("selection", header)]
            for file in files
            for header in sheet.columns
            if key(header) == "selection"
        ],
        [[("label", header)] for header in keylike],
        [[("file", header)] for header in files],
        [
            [(mine, header)]
            for mine in ours.columns
            for header in sheet.columns
            if key(mine) == key(header) and mine != "selection"
        ],
        [[(mine, header)] for mine in ("label", "individual", "file") for header in sheet.columns],
    ]
    if ours.file.nunique() == 1:
        tiers.insert(1, [[("selection", header)] for header in sheet.columns if key(header) == "selection"])
    for tier in tiers:
        if len(good := list(filter(matches, tier))) == 1:
            return good[0]
        if good:
            options = [" and ".join(f"{mine}={header}" for mine, header in pairs) for pairs in good]
            raise InputError(f"{path} could be joined by any of {some(options)}. Say which with --key.")
    raise InputError(
        f"No column of {path} ({some(list(sheet.columns), 30)}) matches the annotations' labels or the recordings' "
        "names. Name the two columns with --key ANNOTATION=SHEET."
    )
