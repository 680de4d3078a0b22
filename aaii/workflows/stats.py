"""``aaii stats``: the mixed models, on saved results."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from aaii.data import cells
from aaii.data.clips import encounters
from aaii.data.table import key, read_table
from aaii.errors import InputError, Problem, some
from aaii.evaluation.metrics import Answers
from aaii.evaluation.tables import comparisons_table
from aaii.output import PathLike, check_folder, writing_folder
from aaii.parallel import cores
from aaii.report.study import FILES, Study, write_study
from aaii.statistics.designs import evaluation_design, study_designs
from aaii.statistics.models import check_engine, fit_models
from aaii.workflows.sources import check_seed, paths

_RESULTS = ["scenario", "recipe", "test", "metric", "value"]
_PREDICTIONS = ["recipe", "test", "path", "individual", "best_match"]
_OPTIONAL = ["ci_low", "ci_high", "start", "channel", "encounter", "synthetic", "test_clips"]


def stats(
    results: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    stats: str = "auto",
    seed: int = 0,
    jobs: int | None = None,
) -> Study:
    """The paper's models for results of several scenarios, or the model of correctness for one evaluation.

    ``results`` are results.csv or predictions.csv files, or the folders that hold them. One evaluation's results.csv
    stands for the predictions.csv beside it.
    """
    check_engine(stats)
    check_seed(seed)
    files = [path / "results.csv" if path.is_dir() else path for path in paths(results)]
    if out is not None:
        if any(Path(out).resolve() == file.parent.resolve() for file in files):
            raise InputError(f"{out} holds the results themselves. Choose another --out.")
        check_folder(Path(out), FILES)
    tables = [_read(file) for file in files]
    if (
        len(files) == 1
        and "value" in tables[0]
        and tables[0].scenario.nunique() == 1
        and files[0].with_name("predictions.csv").exists()
    ):
        tables = [_read(files[0].with_name("predictions.csv"))]
    with cores(jobs):
        study = (
            _of_predictions(tables[0], stats, seed)
            if len(tables) == 1 and "best_match" in tables[0]
            else _of_results(tables, files, stats)
        )
    if out is not None:
        with writing_folder(Path(out), "stats") as folder:
            write_study(folder, study, "Mixed models", {})
    return study


def _read(path: Path) -> pd.DataFrame:
    standard = {key(name): name for name in [*_RESULTS, *_PREDICTIONS, *_OPTIONAL]}
    table = read_table(path, list(standard)).rename(columns=lambda name: standard.get(key(name), name))
    if table.empty or not (set(_RESULTS) <= set(table.columns) or set(_PREDICTIONS) <= set(table.columns)):
        raise InputError(
            f"{path} is neither a results.csv ({', '.join(_RESULTS)}) nor a predictions.csv "
            f"({', '.join(_PREDICTIONS)})."
        )
    table = table.assign(**{name: "" for name in _OPTIONAL if name not in table})
    table = table.assign(
        **{name: table[name].str.casefold() for name in ("test", "metric", "synthetic") if name in table}
    )
    problems: list[Problem] = []
    for name in (name for name in table.columns if name in ("value", "ci_low", "ci_high") or name.startswith("p_")):
        table[name] = cells.parse_column(table[name], cells.number, np.nan, str(path), problems)
    if "value" in table:
        impossible = ((table.metric == "auc") & (table.value > 1)) | (
            table.metric.isin(["auc", "rmse"]) & (table.value < 0)
        )
        problems += [
            Problem(str(path), "an AUC lies from 0 to 1, and an RMSE is not negative.", row)
            for row in table.index[impossible]
        ]
    if problems:
        raise InputError("\n".join(map(str, problems[:50])))
    return table


def _of_results(tables: list[pd.DataFrame], files: list[Path], engine: str) -> Study:
    if any("value" not in table for table in tables):
        raise InputError("Give one predictions.csv, or any number of results.csv, but not both.")
    table = pd.concat(tables, ignore_index=True)
    if (repeated := table.duplicated(_RESULTS[:-1])).any():
        raise InputError(
            f"{some(files)}: the scenario '{table.scenario[repeated].iloc[0]}' has the same recipe, test "
            "and metric twice. "
            "Give each file once, and different data sets different names in the column 'scenario'."
        )
    if not (designs := study_designs(table)):
        raise InputError(
            "The paper's models need two scenarios or more, each with paper-basic and paper-improved or with the eight "
            "configurations. For one evaluation, give its folder or its predictions.csv."
        )
    fits, notes = fit_models(designs, engine)
    return Study(table, fits, bool((table.synthetic == "yes").any()), notes)


def _of_predictions(table: pd.DataFrame, engine: str, seed: int) -> Study:
    design = evaluation_design(table)
    if not design.fixed:
        raise InputError("These predictions hold one recipe on one test, so there is nothing to compare.")
    columns, answers = [name for name in table.columns if name.startswith("p_")], {}
    for recipe, rows in table[table.test == "foreground"].groupby("recipe", sort=False):
        if ((truth := pd.Index(columns).get_indexer("p_" + rows.individual)) >= 0).all():
            answers[str(recipe)] = Answers(rows[columns].fillna(0).to_numpy(), truth, encounters(rows))
    paired = len({tuple(own.present) for own in answers.values()}) == 1
    fits, notes = fit_models([design], engine)
    return Study(
        pd.DataFrame(),
        fits,
        bool((table.synthetic == "yes").any()),
        notes,
        comparisons=comparisons_table(answers if paired else {}, seed),
    )
