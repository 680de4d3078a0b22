"""Write named calls as Raven selection tables and Audacity labels, which ``aaii prepare`` reads back."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from aaii.data.table import protect, write_table


def write_labels(folder: Path, calls: pd.DataFrame, nyquist: Mapping[str, float]) -> None:
    """Write ``raven/`` and ``audacity/`` with a file for each recording in ``nyquist``, even one without calls.

    ``calls`` has ``file``, ``start``, ``end``, ``channel``, ``best_match``, ``score`` and ``decision``. An unsure
    call is labelled ``name?``, and a stranger ``unknown``.
    """
    files = [Path(file) for file in nyquist]
    root = (
        Path(os.path.commonpath([file.parent for file in files])) if len({file.anchor for file in files}) == 1 else None
    )
    twins = Counter(file.with_suffix("") for file in files)
    by_file = calls.groupby("file").indices
    for key, file in zip(nyquist, files, strict=True):
        rows = calls.iloc[by_file.get(key, [])].sort_values("start")
        names = rows.best_match.astype(str).str.replace(r"[\t\r\n]", " ", regex=True)
        labels = names.where(rows.decision == "known", names + "?").where(rows.decision != "unknown", "unknown")
        raven = pd.DataFrame(
            {
                "Selection": np.arange(1, len(rows) + 1), "View": "Spectrogram 1",
                "Channel": rows.channel.clip(lower=1),
                "Begin Time (s)": rows.start, "End Time (s)": rows.end, "Low Freq (Hz)": 0.0,
                "High Freq (Hz)": nyquist[key],
                "Begin File": file.name, "Begin Path": str(file), "File Offset (s)": rows.start, "Individual": labels,
                "Score": rows.score,
            }
        )  # fmt: skip
        inside = file.relative_to(root or file.anchor)
        stem = inside.with_suffix("") if twins[file.with_suffix("")] == 1 else inside
        targets = folder / "raven" / f"{stem}.Table.1.selections.txt", folder / "audacity" / f"{stem}.labels.txt"
        for target in targets:
            target.parent.mkdir(parents=True, exist_ok=True)
        write_table(raven, targets[0], "\t")
        lines = (
            f"{start:.6f}\t{end:.6f}\t{protect(label)}\n"
            for start, end, label in zip(rows.start, rows.end, labels, strict=True)
        )
        targets[1].write_text("".join(lines), encoding="utf-8")
