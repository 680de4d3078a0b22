"""Split each animal's clips in time, when the manifest gives no split."""

import re

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from aaii.data.clips import encounters
from aaii.errors import some
from aaii.words import counted

# From the widest to the narrowest. A block at one level also keeps whole everything after it.
LEVELS = ("date", "session", "file", "encounter")


def time_order(table: pd.DataFrame) -> np.ndarray:
    """Each row's rank in time: by date and time, then by session and file name as a person would sort them."""

    def natural(text: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)

    keys = pd.DataFrame(
        {
            "date": table.date.replace("", "9999"),
            "time": table.time.where(table.date != "", ""),
            "session": table.session.map(natural),
            "file": table.file.map(natural),
            "start": table.start,
        }
    ).reset_index(drop=True)
    return np.argsort(keys.sort_values(list(keys.columns), kind="stable").index)


def blocks(table: pd.DataFrame, level: str) -> np.ndarray:
    """Number the groups of rows that must stay together at ``level``. The same audio always does."""
    keys = [encounters(table), _overlap_runs(table)]
    # One animal at one moment on several recorders is one encounter, whether or not a column says so.
    moment = table.individual + table.date + table.time + table.start.round().astype(str)
    simultaneous = (table.date != "") & (table.time != "") & (table.groupby(moment).recorder.transform("nunique") > 1)
    keys.append(np.where(simultaneous, pd.factorize(moment)[0], -1 - np.arange(len(table))))
    if "checksum" in table:
        keys.append(pd.factorize(table.checksum)[0])
    for name in LEVELS[LEVELS.index(level) : -1]:
        values = table[name] if name == "file" else table.individual + "\0" + table[name]
        keys.append(np.where(table[name] == "", -1 - np.arange(len(table)), pd.factorize(values)[0]))
    rows = np.arange(len(table))
    firsts = [first[inverse] for _, first, inverse in (np.unique(key, True, True) for key in keys)]
    links = (np.tile(rows, len(keys)), np.concatenate(firsts))
    return connected_components(coo_array((np.ones(len(links[0])), links), (len(rows), len(rows))), directed=False)[1]


def split_in_time(table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Give each animal's earlier half to ``train`` and its later half to ``test``, and say how."""
    rank = time_order(table)
    grouped = {level: blocks(table, level) for level in LEVELS}
    calls = ((table.kind == "foreground") & (table.caller == "certain")).to_numpy()
    split = np.full(len(table), "", object)
    used: dict[str, list[str]] = {}
    for name, own in sorted(table.groupby("individual").indices.items()):
        songs = own[calls[own]]
        level = next((level for level in LEVELS if len(set(grouped[level][songs])) > 1), "")
        if not len(songs):
            continue
        used.setdefault(_widest_kept(table.iloc[songs], level), []).append(str(name))
        block = grouped[level or "encounter"]
        sides = _cut(block[songs], rank[songs]) if level else {block[songs[0]]: "train"}
        # A recording shared with an animal that is already split keeps its side, if this animal still gets both.
        settled = dict(zip(block[split != ""], split[split != ""], strict=True))
        agreed = {number: settled.get(number, side) for number, side in sides.items()}
        sides = agreed if len(set(agreed.values())) == len(set(sides.values())) else sides
        loose = own[~np.isin(block[own], list(sides))]
        if level and len(loose):
            first_test = min(rank[row] for row in songs if sides[block[row]] == "test")
            by_date = {block[row]: "test" if rank[row] > first_test else "train" for row in loose}
            sides |= by_date if (table.date.iloc[loose] != "").all() else _cut(block[loose], rank[loose])
        split[own] = [sides.get(number, "train") for number in block[own]]
    _follow_named_rows(split, grouped)
    return split, _describe(used, dated=bool((table.date[calls] != "").all()))


def _cut(block: np.ndarray, rank: np.ndarray) -> dict[int, str]:
    """Order blocks in time, and cut where the halves are nearest in size."""
    stats = pd.Series(rank).groupby(block).agg(["min", "size"]).sort_values("min")
    cut = 1 + int(np.abs(stats["size"].cumsum().to_numpy()[:-1] - len(block) / 2).argmin()) if len(stats) > 1 else 1
    return {number: "train" if at < cut else "test" for at, number in enumerate(stats.index)}


def _follow_named_rows(split: np.ndarray, grouped: dict[str, np.ndarray]) -> None:
    """Rows of no known animal go with their encounter or recording, and stay out of training if it is tested on."""
    named = split != ""
    for block in (grouped["encounter"], grouped["file"]):
        split[(split == "") & np.isin(block, block[named & (split == "test")])] = "test"
        split[(split == "") & np.isin(block, block[named])] = "train"
    split[split == ""] = "train"


def _overlap_runs(table: pd.DataFrame) -> np.ndarray:
    ordered = table[["file", "start", "end"]].reset_index(drop=True).sort_values(["file", "start"])
    reach = ordered.groupby("file").end.cummax().groupby(ordered.file).shift()
    return (~(ordered.start < reach)).cumsum().sort_index().to_numpy()


def _widest_kept(songs: pd.DataFrame, level: str) -> str:
    if not level:
        return ""
    return next((name for name in LEVELS[LEVELS.index(level) :] if (songs[name] != "").all()), "clip")


def _describe(used: dict[str, list[str]], dated: bool) -> list[str]:
    order = "in time" if dated else "in the order of dates where given, then of file names"
    parts = [f"whole {level}s for {counted(len(names), 'animal')}" for level, names in used.items() if level]
    notes = [f"No split was given, so each animal was split {order}, earlier half against later: {'; '.join(parts)}."]
    notes = notes if parts else []
    if "" in used:
        notes.append(f"{some(used[''])}: only one encounter, so trained on and not tested.")
    return notes
