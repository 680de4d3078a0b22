"""``aaii study``: the two papers' experiments, on their data, the demo or the user's manifests."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aaii.data.audit import audit
from aaii.data.manifest import Reading
from aaii.data.public import scenarios
from aaii.data.simulation import DEMO
from aaii.errors import InputError, Problem, some
from aaii.evaluation import tables
from aaii.evaluation.estimates import estimates
from aaii.evaluation.intervals import Estimate, Estimates
from aaii.evaluation.judgement import Judgement
from aaii.evaluation.metrics import Answers
from aaii.evaluation.probes import Design, plan
from aaii.evaluation.trials import run
from aaii.journal import Journal
from aaii.output import PathLike, check_folder, writing_folder
from aaii.parallel import cores, each
from aaii.progress import log
from aaii.recipes.catalogue import Options, make
from aaii.recipes.gate import FALSE_ACCEPT
from aaii.recipes.paper import GRID, FeatureStore
from aaii.report.study import FILES, Study, write_study
from aaii.statistics.designs import study_designs
from aaii.statistics.models import check_engine, fit_models
from aaii.workflows.sources import Source, check_seed, paths

_PHASES = {
    "phase-one": ("Phase one: eight configurations", [configuration.name for configuration in GRID]),
    "phase-two": ("Phase two: basic against improved", ["paper-basic", "paper-improved"]),
}
_PROBES = ("background", "adversarial", "own_background", "own_noise", "transplant", "transfer")


@dataclass(frozen=True)
class _Grid:
    recipes: list[str]
    options: Options
    skip_bad: bool
    journal: Journal


class _Scenario(NamedTuple):
    results: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    judgement: Judgement
    notes: list[str]
    skipped: list[Problem]


def study(
    name: str,
    manifests: PathLike | Sequence[PathLike] = (),
    *,
    out: PathLike | None = None,
    species: str | None = None,
    data_dir: PathLike | None = None,
    recipes: Sequence[str] | None = None,
    size: str = "full",
    epochs: int | None = None,
    stats: str = "auto",
    skip_bad: bool = False,
    reading: Reading | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Study:
    """Run ``phase-one`` or ``phase-two`` of Stowell and others, or the ``rookognise`` ablation of Martin and others.

    Each manifest is a scenario. Without any, the paper's own data are fetched, or ``species="demo"`` is simulated.
    With ``out``, an interrupted study resumes.
    """
    check_seed(seed)
    check_engine(stats)
    if name not in (*_PHASES, "rookognise"):
        raise InputError(f"No study is called '{name}'. Choose phase-one, phase-two or rookognise.")
    if paths(manifests) and species:
        raise InputError("Give either manifests or --species.")
    if out is not None:
        check_folder(Path(out), FILES)
    journal, copy = Journal(Path(out) if out else None), Path(data_dir) if data_dir else None
    sources = [Source(path.absolute(), reading=reading) for path in paths(manifests)]
    with cores(jobs):
        if name == "rookognise":
            from aaii.workflows.ablation import ablation

            title = "Rookognise: the eleven configurations"
            found, frames = ablation(
                sources,
                species,
                copy,
                recipes,
                size,
                Options(seed, epochs=epochs, checkpoints=journal.folder),
                skip_bad,
                scheduler,
            )
        else:
            title, frames = _PHASES[name][0], {}
            grid = _Grid(
                [make(recipe, Options()).name for recipe in recipes or _PHASES[name][1]],
                Options(seed, epochs=epochs),
                skip_bad,
                journal,
            )
            found = _phase(sources or _public(name, species, copy), grid, stats, scheduler)
    if out is not None:
        with writing_folder(Path(out), "study") as folder:
            write_study(folder, found, title, frames)
        journal.finish()
    return found


def _public(phase: str, species: str | None, copy: Path | None) -> list[Source]:
    chosen = (species or "").lower() or ("chiffchaff" if phase == "phase-one" else "")
    pairs = (
        [("demo", scenario) for scenario in DEMO]
        if chosen == "demo"
        else [pair for pair in scenarios() if chosen in ("", pair[0])]
    )
    if not pairs:
        raise InputError(f"The paper has no species '{species}'. Choose chiffchaff, pipit, little-owl or demo.")
    return [Source(None, *pair, copy) for pair in pairs]


def _phase(sources: list[Source], grid: _Grid, engine: str, scheduler: str | None) -> Study:
    names = [source.name for source in sources]
    if len(set(names)) < len(names):
        names = [f"{Path(str(source.manifest)).parent.name}/{source.name}" for source in sources]
    if len(set(names)) < len(names):
        raise InputError(
            f"Two of the scenarios have one name ({some(names)}). Give each manifest once, under its own file name."
        )
    work, items = partial(_scenario, grid), list(zip(names, sources, strict=True))
    parts = list(each(work, items, "Scenarios", scheduler) if scheduler else map(work, items))
    table = pd.concat([part.results for part in parts], ignore_index=True)
    fits, notes = fit_models(designs := study_designs(table), engine)
    notes += ["The paper's mixed models need two scenarios or more, and its recipes, so none was fitted."] * (
        not designs
    )
    return Study(
        table,
        fits,
        bool((table.synthetic == "yes").any()),
        [note for part in parts for note in part.notes] + notes,
        pd.concat([part.summary for part in parts], ignore_index=True),
        pd.concat([part.comparisons for part in parts], ignore_index=True),
        [problem for part in parts for problem in part.skipped],
        [part.judgement for part in parts],
    )


def _scenario(grid: _Grid, item: tuple[str, Source]) -> _Scenario:
    """Every recipe on one scenario. They share its decoded audio, its mixes and its features."""
    name, source = item
    log.info("Scenario: %s", name)
    loaded = source.load(grid.options.seed, grid.skip_bad)
    design, options = plan(loaded.clips, _PROBES, grid.options.seed), replace(grid.options, store=FeatureStore())
    key = [name, loaded.clips.fingerprint, asdict(grid.options), _PROBES]
    cells = {
        recipe: grid.journal.remember([*key, recipe], partial(_cell, recipe, options, design, name))
        for recipe in grid.recipes
    }
    table = pd.concat([pd.DataFrame(cell["results"]) for cell in cells.values()], ignore_index=True)
    aucs = table[table.metric == "auc"].pivot(index="recipe", columns="test", values="value")
    summary = (
        aucs.reindex(grid.recipes).filter(["foreground", "adversarial", "background"]).add_suffix(" AUC").reset_index()
    )
    summary.insert(0, "scenario", name)
    ends = dict.fromkeys(
        [
            grid.recipes[0],
            *(recipe for recipe in grid.recipes if recipe in ("paper-improved", "paper-learnt-aug", "robust")),
        ]
    )
    compared = tables.comparisons_table(
        {recipe: Answers(*map(np.array, cells[recipe]["answers"])) for recipe in ends}, options.seed
    )
    compared.insert(0, "scenario", name)
    notes = [
        *loaded.notes,
        *design.notes,
        *(f"The {probe} probe was not run: {why}." for probe, why in design.not_run.items() if probe in _PROBES),
    ]
    found = {recipe: _estimates(cell["results"]) for recipe, cell in cells.items()}
    judgement = Judgement(name, found, design.not_run, audit(loaded.clips.table))
    return _Scenario(
        table,
        summary.assign(verdict=[verdict.outcome for verdict in judgement.verdicts.values()]),
        compared,
        judgement,
        [f"{name}: {note}" for note in notes],
        loaded.skipped,
    )


def _estimates(results: dict[str, list]) -> Estimates:
    rows = pd.DataFrame(results).itertuples()
    return {(row.test, row.metric): Estimate(row.value, row.ci_low, row.ci_high) for row in rows}


def _cell(recipe: str, options: Options, design: Design, scenario: str) -> dict[str, Any]:
    (outcome,) = run([partial(make, recipe, options)], design)
    found, answers = estimates(outcome, design, options.seed, FALSE_ACCEPT), outcome.trials["foreground"].answers
    return {
        "results": tables.results_table({recipe: found}, design, scenario).to_dict("list"),
        "answers": [answers.probabilities.tolist(), answers.truth.tolist(), answers.encounter.tolist()],
    }
