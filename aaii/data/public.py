"""The public data sets described in ``datasets/``, from the cache, the network or the user's own copy."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aaii.audio.read import visible_files
from aaii.data.archives import Archive
from aaii.data.download import DownloadError, RemoteFile, fetch_whole, megabytes
from aaii.data.manifest import Manifest, complete_rows
from aaii.data.table import read_table
from aaii.errors import InputError, some
from aaii.progress import log
from aaii.resources import cache_folder, shipped

STOWELL, ROOKID = "stowell-2019", "rookid"
_ONLY = 15


def descriptions() -> dict[str, dict[str, Any]]:
    """Every description, by name. ``AAII_DATASETS`` names another folder of them, for a mirror."""
    folder = Path(os.environ.get("AAII_DATASETS") or shipped("datasets"))
    return {path.stem: tomllib.loads(path.read_text(encoding="utf-8")) for path in sorted(folder.glob("*.toml"))}


@dataclass(frozen=True)
class Dataset:
    """A public set. With a ``copy``, a folder of its archives or their contents, the network is never used."""

    name: str
    copy: Path | None = None

    @cached_property
    def description(self) -> dict[str, Any]:
        return descriptions()[self.name]

    @cached_property
    def files(self) -> dict[str, RemoteFile]:
        url = self.description["url"]
        return {
            name: RemoteFile(name, url.format(name=name), **facts) for name, facts in self.description["files"].items()
        }

    @property
    def cache(self) -> Path:
        return cache_folder() / self.name

    @cached_property
    def copied(self) -> dict[str, Path]:
        """The files of the user's copy, by base name."""
        if self.copy is not None and not self.copy.is_dir():
            raise InputError(f"--data-dir {self.copy} is not a folder.")
        return {path.name: path for path in visible_files(self.copy)} if self.copy else {}

    def whole(self, name: str) -> Path:
        with self.explaining([name]):
            if self.copy and name not in self.copied:
                raise DownloadError(f"{self.copy} does not hold {name}.")
            return self.copied.get(name) or fetch_whole(self.files[name], self.cache)

    def archive(self, name: str) -> Archive:
        if self.copy and name not in self.copied:
            raise DownloadError(f"{self.copy} holds neither {name} nor all the files needed from it.")
        return Archive(self.files[name], self.cache, self.copied.get(name))

    def members(self, wanted: Mapping[str, Sequence[str]]) -> dict[str, Path]:
        """The local paths of members, given by archive and base name. The size is logged before any is fetched."""
        found = {name: self.copied[name] for names in wanted.values() for name in names if name in self.copied}
        plan = []
        with self.explaining(list(wanted)):
            for zipped, names in wanted.items():
                if needed := [name for name in names if name not in found]:
                    archive = self.archive(zipped)
                    found |= {name: archive.folder / name for name in needed}
                    if absent := [name for name in needed if not archive.holds(name)]:
                        plan.append((archive, absent))
            if size := sum(archive.download_size(names) for archive, names in plan):
                log.info(
                    "Downloading %s (%s, %s) to %s", megabytes(size), self.name, self.description["licence"], self.cache
                )
            for archive, names in plan:
                archive.fetch(names)
        return found

    @contextmanager
    def explaining(self, names: Sequence[str]) -> Iterator[None]:
        """Add to a failed download what to fetch by hand, and where to put it."""
        try:
            yield
        except DownloadError as error:
            listed = "".join(f"\n  {self.files[name].url}  ({megabytes(self.files[name].size)})" for name in names)
            raise DownloadError(
                f"{str(error).splitlines()[0]}\nDownload these on any machine, and put them in "
                f"{self.copy or self.cache} "
                f"or in a folder that you name with --data-dir:{listed}"
            ) from error


def scenarios() -> list[tuple[str, str]]:
    """The paper's six pairs of species and scenario."""
    return [
        (name, scenario)
        for name, facts in descriptions()[STOWELL]["species"].items()
        for scenario in facts["scenarios"]
    ]


def stowell_manifest(species: str, scenario: str, seed: int, copy: Path | None = None) -> Manifest:
    """One scenario of Stowell and others, fetching what is not at hand."""
    if (species, scenario) not in scenarios():
        known = "; ".join(" ".join(pair) for pair in scenarios())
        raise InputError(
            f"The paper has no '{species}' in the scenario '{scenario}'. It has: {known}. Or try --species demo."
        )
    dataset = Dataset(STOWELL, copy)
    facts = dataset.description["species"][species]
    period = "acrossyear" if scenario == "across-year" else "withinyear"
    parts = [(kind, split) for kind in ("fg", "bg") for split in ("trn", "tst")]
    lists = {f"{facts['prefix']}-{period}-{kind}-{split}.csv": (kind, split) for kind, split in parts}
    archives = {kind: f"{facts['prefix']}-{kind}.zip" for kind in ("fg", "bg")}
    with dataset.explaining(["csv.zip", *archives.values()]):
        paths = dataset.members({"csv.zip": list(lists)})
    table = pd.concat([_read_list(paths[name], *part) for name, part in lists.items()], ignore_index=True)
    if scenario == "only-15":
        table = table[only_fifteen(table, seed)].reset_index(drop=True)
    kinds = {"fg": "foreground", "bg": "background"}
    audio = dataset.members({archives[short]: list(table.path[table.kind == kind]) for short, kind in kinds.items()})
    rows = complete_rows(
        table.assign(file=[str(audio[name]) for name in table.path], label_source=facts["label_source"])
    )
    return Manifest(rows, table, notes=[f"Data: {dataset.description['citation']} ({dataset.description['licence']})."])


def only_fifteen(table: pd.DataFrame, seed: int) -> np.ndarray:
    """A mask that keeps the test rows, and 15 training calls and 15 training backgrounds of each animal."""
    shuffled = table.iloc[np.random.default_rng(seed).permutation(len(table))]
    turn = shuffled.groupby(["individual", "kind", "split"]).cumcount()[table.index]
    return ((turn < _ONLY) | (table.split == "test")).to_numpy()


def _read_list(path: Path, kind: str, split: str) -> pd.DataFrame:
    table = read_table(path, ["wavfilename"])
    marks = table.iloc[:, 1:] == "1"
    if unclear := list(table.index[marks.sum(axis=1) != 1]):
        raise InputError(f"{path}: rows {some(unclear)} do not mark exactly one bird. Download the lists again.")
    return pd.DataFrame(
        {
            "path": table.iloc[:, 0].map(lambda name: Path(name).name),
            "individual": marks.idxmax(axis=1),
            "kind": "foreground" if kind == "fg" else "background",
            "split": "train" if split == "trn" else "test",
            "source": path.name,
            "row": table.index,
        }
    )
