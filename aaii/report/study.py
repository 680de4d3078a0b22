"""What a study found, and the files that it is written as."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from aaii.data.table import write_table
from aaii.errors import Problem
from aaii.evaluation.frames import FrameResults
from aaii.evaluation.judgement import Judgement
from aaii.recipes.paper import CONFIGURATIONS
from aaii.report import figures
from aaii.report.frames import frame_section
from aaii.report.manuscript import difference
from aaii.report.page import gallery, write_page
from aaii.statistics.models import Fit, fits_table

FILES = ("report.html", "verdicts.csv", "results.csv", "statistics.csv", "comparisons.csv")


@dataclass(frozen=True)
class Study:
    """The result of :func:`aaii.study` or :func:`aaii.stats`."""

    results: pd.DataFrame = field(repr=False)
    fits: list[Fit] = field(repr=False)
    synthetic: bool
    notes: list[str]
    summary: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    comparisons: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    skipped: list[Problem] = field(default_factory=list)
    judgements: list[Judgement] = field(default_factory=list, repr=False)

    @property
    def verdicts_table(self) -> pd.DataFrame:
        """verdicts.csv: a row for each scenario and recipe."""
        tables = [judgement.verdicts_table for judgement in self.judgements]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def write_study(folder: Path, study: Study, title: str, frames: Mapping[str, FrameResults]) -> None:
    tables = {"results": study.results, "comparisons": study.comparisons, "verdicts": study.verdicts_table} | (
        {"statistics": fits_table(study.fits)} if study.fits else {}
    )
    for name, table in tables.items():
        if not table.empty:
            write_table(
                table.assign(synthetic="yes") if study.synthetic and "synthetic" not in table else table,
                folder / f"{name}.csv",
            )
    drawn = {}
    with gallery(folder / "figures", study.synthetic) as keep:
        if "auc" in set(study.results.get("metric", [])):
            results, ends = study.results, [CONFIGURATIONS["paper-basic"], CONFIGURATIONS["paper-improved"]]
            if results.recipe.nunique() > 2:
                drawn["figure-4"] = figures.by_scenario(results, ["foreground"], "auc")
            pair = results[[CONFIGURATIONS.get(recipe, ends[0]) in ends for recipe in results.recipe]]
            for name, tests, metric in (
                ("figure-5", ["foreground", "background"], "auc"),
                ("figure-6", ["foreground", "adversarial"], "auc"),
                ("figure-7", ["adversarial"], "rmse"),
            ):
                if set(tests) <= set(pair.test[pair.metric == metric]):
                    drawn[name] = figures.by_scenario(pair, tests, metric)
        pictures = {name: keep(name, figure) for name, figure in drawn.items()}
        sections = [frame_section(name, results, keep) for name, results in frames.items()]
    write_page(
        "study.html",
        folder / "report.html",
        study=study,
        synthetic=study.synthetic,
        title=title,
        figures=pictures,
        sections=sections,
        differences={judgement.scenario: _auc_differences(study, judgement.scenario) for judgement in study.judgements},
    )


def _auc_differences(study: Study, scenario: str) -> list[str]:
    rows = study.comparisons[(study.comparisons.scenario == scenario) & (study.comparisons.metric == "auc")]
    return [difference(row, "AUC", 1, 3) for row in rows.itertuples()]
