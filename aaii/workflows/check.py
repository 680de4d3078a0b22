"""``aaii check``: an inventory of a manifest, and an audit of the study's design."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from aaii.data.audit import Finding, audit
from aaii.data.load import load
from aaii.data.manifest import Reading, read_manifest
from aaii.data.split import split_in_time
from aaii.data.table import write_table
from aaii.errors import Problem
from aaii.output import PathLike, check_file, writing_file
from aaii.parallel import cores


@dataclass(frozen=True)
class Check:
    """``inventory`` has each row of the manifest once, as used or as skipped with its reason."""

    found: int
    used: int
    inventory: pd.DataFrame = field(repr=False)
    animals: pd.DataFrame = field(repr=False)
    findings: list[Finding]
    notes: list[str]
    skipped: list[Problem]


def check(
    manifest: PathLike, *, out: PathLike | None = None, reading: Reading | None = None, jobs: int | None = None
) -> Check:
    """Open every clip and audit the design, with the split that :func:`aaii.evaluate` would use."""
    if out is not None:
        check_file(Path(out), [manifest])
    listed = read_manifest(Path(manifest), reading)
    with cores(jobs):
        clips, problems = load(listed)
    table, notes = clips.table, listed.notes + ["The data are synthetic."] * clips.synthetic
    if len(table) and (table.split == "").all():
        sides, said = split_in_time(table)
        table, notes = table.assign(split=sides), notes + said
    reasons = (
        pd.Series([problem.reason for problem in problems], [problem.row for problem in problems], object)
        .groupby(level=0)
        .agg(" ".join)
    )
    facts = ["row", "path", "start", "end", "individual", "kind", "caller", "split", "rate", "channels", "clipped"]
    parts = [
        table[facts].assign(status="used", reason=""),
        pd.DataFrame({"row": reasons.index, "status": "skipped", "reason": reasons.to_numpy()}),
    ]
    inventory = pd.concat([part for part in parts if len(part)], ignore_index=True).sort_values("row")
    if out is not None:
        with writing_file(Path(out)) as partial:
            write_table(inventory, partial)
    return Check(
        len(inventory), len(table), inventory, _by_animal(table), audit(table) if len(table) else [], notes, problems
    )


def _by_animal(table: pd.DataFrame) -> pd.DataFrame:
    call, certain = table.kind == "foreground", table.caller == "certain"
    names = table.individual.replace("", "(no name)").rename("individual")
    counts = {
        "train": call & certain & (table.split != "test"),
        "test": call & certain & (table.split == "test"),
        "not certain": ~certain,
        "backgrounds": ~call,
    }
    distinct = (
        table[["date", "site", "recorder"]].mask(lambda part: part == "").groupby(names).nunique().add_suffix("s")
    )
    return pd.DataFrame(counts).groupby(names).sum().join(distinct).reset_index()
