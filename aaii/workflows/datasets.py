"""``aaii datasets``: list, fetch and verify the public data sets."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from aaii.data import cells
from aaii.data.archives import Archive
from aaii.data.download import is_sound, megabytes
from aaii.data.public import ROOKID, STOWELL, Dataset, descriptions, scenarios, stowell_manifest
from aaii.data.table import read_table
from aaii.errors import InputError, some
from aaii.output import PathLike


def list_datasets() -> pd.DataFrame:
    """What can be fetched, with the size of its whole archives."""
    stowell, rooks = Dataset(STOWELL), Dataset(ROOKID)
    rows = []
    for name, facts in stowell.description["species"].items():
        size = sum(file.size for file in stowell.files.values() if file.name.startswith(facts["prefix"]))
        rows.append(
            (
                name,
                ", ".join(facts["scenarios"]),
                megabytes(size),
                stowell.description["licence"],
                stowell.description["citation"].split()[-1],
            )
        )
    size = sum(file.size for file in rooks.files.values())
    rows.append(
        (
            ROOKID,
            "whole, or by recording",
            megabytes(size),
            rooks.description["licence"],
            rooks.description["citation"].split()[-1],
        )
    )
    return pd.DataFrame(rows, columns=["name", "scenarios", "size", "licence", "source"])


def fetch(
    name: str,
    *,
    scenario: str | None = None,
    recordings: Sequence[str] = (),
    data_dir: PathLike | None = None,
    seed: int = 0,
) -> Path:
    """Fetch a species of Stowell and others, or RookID's ``recordings`` (by default all), and return their folder."""
    copy = Path(data_dir) if data_dir else None
    if name.lower() != ROOKID:
        for own in (
            [scenario]
            if scenario
            else [own for species, own in scenarios() if species == name.lower()] or ["within-year"]
        ):
            stowell_manifest(name.lower(), own, seed, copy)
        return Dataset(STOWELL).cache
    dataset = Dataset(ROOKID, copy)
    with dataset.explaining(["RookID.zip"]):
        listed = (
            dataset.copied if copy and "RookID.zip" not in dataset.copied else dataset.archive("RookID.zip").listing()
        )
    stems = sorted(Path(member).stem for member in listed if member.endswith(".tsv"))
    wanted = [recording.removesuffix(".wav") for recording in recordings] or stems
    if not stems:
        raise InputError(f"{copy} holds neither RookID.zip nor its .wav and .tsv files.")
    if unknown := [stem for stem in wanted if stem not in stems]:
        raise InputError(f"RookID has no recording {some(unknown)}. It has: {some(stems, 100)}.")
    return next(
        iter(
            dataset.members(
                {"RookID.zip": [f"{stem}{suffix}" for stem in wanted for suffix in (".wav", ".tsv")]}
            ).values()
        )
    ).parent


def verify(name: str | None = None, *, data_dir: PathLike | None = None) -> pd.DataFrame:
    """Test what is at hand, in the cache or in ``data_dir``, against its checksums. The network is not used."""
    rows = []
    for key in descriptions() if name is None else [ROOKID if name.lower() == ROOKID else STOWELL]:
        dataset = Dataset(key, Path(data_dir) if data_dir else None)
        for file in dataset.files.values():
            whole, archive = dataset.copied.get(file.name, dataset.cache / file.name), Archive(file, dataset.cache)
            members = [path.name for path in archive.folder.glob("[!.]*")]
            state = "absent" if not whole.exists() else "sound" if is_sound(whole, file) else "damaged"
            rows.append(
                (
                    key,
                    file.name,
                    state,
                    len(members),
                    sum(not archive.holds(member) for member in members) + (state == "damaged"),
                )
            )
    return pd.DataFrame(rows, columns=["dataset", "file", "whole file", "members", "damaged"])


def rookid_splits(stems: Sequence[str], data_dir: PathLike | None) -> dict[str, str]:
    """Each recording's split, from whichever columns of splitting.csv hold recordings' names and splits."""
    path = Dataset(ROOKID, Path(data_dir) if data_dir else None).whole("splitting.csv")
    table, parse = read_table(path), cells.keyword(cells.SPLITS)
    names = [own for _, column in table.items() if set(stems) <= set(own := column.map(lambda text: Path(text).stem))]
    splits = [own for header in table if "" not in set(own := cells.parse_column(table[header], parse, "", "", []))]
    if not names or len(splits) != 1:
        raise InputError(
            f"{path} is not as expected: it should have one column that names the recordings and one that says train, "
            f"validation or test, and it has {some(list(table.columns), 12)}. Give the split yourself: list each "
            "recording's 'file' and 'split' in a sheet, run `aaii prepare --sheet` on the recordings, and "
            "study that manifest."
        )
    return dict(zip(names[0], splits[0], strict=True))
