"""Read another tool's predictions."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from aaii.data import cells
from aaii.data.manifest import ALIASES
from aaii.data.table import find_columns, read_table, spellings
from aaii.errors import InputError, Problem, some

_ALIASES = {
    "path": [*ALIASES["path"], "begin path"],
    "best_match": ["prediction", "predicted", "label", "class", "common name"],
    "confidence": ["score", "probability"],
}


def read_predictions(path: Path, files: Sequence[str], animals: np.ndarray) -> np.ndarray:
    """Scores of shape (files, animals), NaN for a file that has no row. Files are matched by name.

    A table has a column for each animal, as ``p_<name>`` or ``<name>``; or rows of ``best_match`` with perhaps a
    ``confidence``, where an animal that is not listed scores 0. Several rows for a file, as for its windows, are
    averaged.
    """
    table = read_table(path, spellings(_ALIASES))
    headers = {name.casefold(): name for name in table.columns}
    wide = [headers.get(f"p_{name}".casefold()) or headers.get(name.casefold()) for name in animals]
    found = find_columns(table, {"path": _ALIASES["path"]} if all(wide) else _ALIASES, path)
    if "path" not in found or not (all(wide) or ("best_match" in found and not any(wide))):
        missing = [f"p_{name}" for name, header in zip(animals, wide, strict=True) if not header]
        raise InputError(
            f"{path} needs a column 'path', and either 'best_match' or a column for each animal. It lacks "
            f"{some(missing or ['path'])}."
        )
    clip = table[found["path"]].map(_stem)
    problems: list[Problem] = []

    def numbers(header: str | None) -> pd.Series:
        return cells.parse_column(table[header], _score, np.nan, str(path), problems)

    if all(wide):
        scores = pd.concat([numbers(header) for header in wide], axis=1).groupby(clip).mean()
    else:
        positions = {name.casefold(): at for at, name in enumerate(animals)}
        named = table[found["best_match"]].str.casefold().map(positions)
        problems += [
            Problem(str(path), f"'{name}' is not an animal of the training set.", row)
            for row, name in table[found["best_match"]][named.isna()].items()
        ]
        weight = numbers(found["confidence"]) if "confidence" in found else pd.Series(1.0, table.index)
        if (weight < 0).any():
            raise InputError(
                f"{path}: a negative '{found['confidence']}' cannot be compared with the 0 of an unlisted "
                "animal. Give a column for each animal."
            )
        scores = (
            weight.groupby([clip, named]).sum().unstack(fill_value=0).reindex(columns=range(len(animals)), fill_value=0)
        )
        scores = scores.div(weight.groupby([clip, named]).size().groupby(level=0).max(), axis=0)
    if problems:
        raise InputError("\n".join(map(str, problems[:50])))
    return scores.reindex([_stem(file) for file in files]).to_numpy(float)


def _stem(path: str) -> str:
    return PureWindowsPath(path).stem.casefold()


def _score(text: str) -> float:
    if cells.is_blank(text):
        raise ValueError("is blank")
    return cells.number(text.removesuffix("%").strip()) / (100 if text.endswith("%") else 1)
