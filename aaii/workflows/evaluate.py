"""``aaii evaluate``: train, probe and report."""

import hashlib
import platform
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from aaii import __version__
from aaii.audio.mix import find_sox
from aaii.data.audit import audit
from aaii.data.manifest import Reading
from aaii.data.table import write_table
from aaii.errors import InputError
from aaii.evaluation import tables
from aaii.evaluation.estimates import estimates
from aaii.evaluation.learning_curve import learning_curve as trace_learning
from aaii.evaluation.probes import PROBES, Design, plan
from aaii.evaluation.trials import Outcome, run
from aaii.output import PathLike, check_folder, digest, writing_folder
from aaii.parallel import cores
from aaii.progress import log
from aaii.recipes.catalogue import DEFAULT_RECIPES, Options, make
from aaii.recipes.gate import FALSE_ACCEPT, check_rate
from aaii.report.evaluation import FILES, Evaluation, write_evaluation
from aaii.statistics.designs import evaluation_design
from aaii.statistics.identity import identity_information
from aaii.statistics.models import check_engine, fit_models
from aaii.words import listed
from aaii.workflows.sources import Loaded, Source, check_seed


def evaluate(
    manifest: PathLike | None = None,
    *,
    out: PathLike | None = None,
    species: str | None = None,
    scenario: str | None = None,
    data_dir: PathLike | None = None,
    recipes: Any = DEFAULT_RECIPES,
    probes: Collection[str] = PROBES,
    learning_curve: bool = False,
    false_accept: float = FALSE_ACCEPT,
    stats: str = "auto",
    mixer: str = "internal",
    weights: PathLike | None = None,
    epochs: int | None = None,
    skip_bad: bool = False,
    reading: Reading | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Evaluation:
    """Train each recipe, put it through the confound probes, and judge it.

    Parameters
    ----------
    manifest, species, scenario, data_dir
        A manifest; or a species and scenario of Stowell and others, or ``"demo"``, and perhaps a local copy.
    out
        The folder for the report and tables. Without it nothing is written.
    recipes
        Names, :class:`aaii.Recipe` objects, scikit-learn classifiers (which get the paper's learnt features), or
        any objects with ``fit`` and ``predict_proba`` over waveforms.
    stats
        ``auto``, ``r``, ``python`` or ``none``: what fits the mixed model.
    mixer
        ``internal``, or ``sox`` to run SoX for each of the paper's mixes.

    Examples
    --------
    >>> found = aaii.evaluate(species="demo", recipes=["paper-basic"])  # doctest: +SKIP
    >>> found.verdicts["paper-basic"].outcome  # doctest: +SKIP
    'confounded'
    """
    check_seed(seed)
    check_rate(false_accept)
    check_engine(stats)
    if mixer not in ("internal", "sox"):
        raise InputError(f"--mixer is '{mixer}'. Choose internal or sox.")
    if mixer == "sox":
        find_sox()
    source = Source(
        Path(manifest) if manifest else None, species, scenario, Path(data_dir) if data_dir else None, reading
    ).resolved()
    options = Options(seed, mixer == "sox", Path(weights) if weights else None, epochs)
    choices = _by_name(recipes if isinstance(recipes, list | tuple) else [recipes], options)
    if out is not None:
        check_folder(Path(out), FILES)
    settings = {
        "source": source.manifest or source.name, "recipes": list(choices), "probes": list(probes), "mixer": mixer,
        "false_accept": false_accept, "stats": stats, "epochs": epochs, "weights": weights, "skip_bad": skip_bad,
    }  # fmt: skip
    with cores(jobs):
        loaded = source.load(seed, skip_bad)
        design = plan(loaded.clips, probes, seed, options.with_sox)
        makers = [partial(make, choice, options) for choice in choices.values()]
        outcomes = run(makers, design)
        found = conclude(source.name, loaded, design, outcomes, seed, false_accept, stats)
        if learning_curve:
            curves = [trace_learning(maker, design, outcome) for maker, outcome in zip(makers, outcomes, strict=True)]
            found = replace(found, learning_curve=pd.concat(curves, ignore_index=True))
        if out is not None:
            publish(
                Path(out), found, loaded, design, outcomes, settings, [source.manifest] if source.manifest else [], seed
            )
    return found


def _by_name(recipes: Sequence[Any], options: Options) -> dict[str, Any]:
    choices: dict[str, Any] = {}
    for choice in recipes:
        name = make(choice, options).name
        if choices.setdefault(name, choice) is not choice and not isinstance(choice, str):
            raise InputError(
                f"Two recipes are called '{name}'. Name them with aaii.OverFeatures or aaii.OverWaveforms."
            )
    if not choices:
        raise InputError("Give at least one recipe.")
    return choices


def conclude(
    scenario: str, loaded: Loaded, design: Design, outcomes: list[Outcome], seed: int, false_accept: float, stats: str
) -> Evaluation:
    """Metrics, verdicts and statistics from the recipes' answers."""
    log.info("Scoring")
    figures = {outcome.recipe: estimates(outcome, design, seed, false_accept) for outcome in outcomes}
    predictions = tables.predictions_table(outcomes, scenario, loaded.own_columns)
    model = evaluation_design(predictions)
    fits, engine_notes = fit_models([model] if model.fixed else [], stats)
    notes = [*loaded.notes, *design.notes, *engine_notes]
    notes += [
        f"{outcome.recipe}: too few animals to set a threshold for strangers."
        for outcome in outcomes
        if outcome.gate and not outcome.gate.usable
    ]
    if rough := [outcome.recipe for outcome in outcomes if not outcome.calibrated]:
        notes.append(f"The probabilities of {listed(rough)} rank the animals, but are not calibrated.")
    return Evaluation(
        scenario=scenario,
        synthetic=loaded.clips.synthetic,
        estimates=figures,
        results=tables.results_table(figures, design, scenario),
        predictions=predictions,
        by_group=tables.groups_table(outcomes, design),
        confusions=tables.confusions_table(outcomes),
        signatures=tables.signatures_table(outcomes),
        comparisons=tables.comparisons_table(
            {outcome.recipe: outcome.trials["foreground"].answers for outcome in outcomes}, seed
        ),
        learning_curve=pd.DataFrame(),
        identity=_identity_table(outcomes),
        fits=fits,
        findings=audit(loaded.clips.table),
        not_run=design.not_run,
        notes=notes,
        skipped=loaded.skipped,
    )


def publish(
    out: Path, found: Evaluation, loaded: Loaded, design: Design, outcomes: list[Outcome], settings: dict[str, Any],
    inputs: Sequence[Path], seed: int,
) -> None:  # fmt: skip
    """Write the report, the tables and the record of the run."""
    log.info("Writing the report")
    table = loaded.clips.table
    libraries = ("numpy", "scipy", "scikit-learn", "pandas", "soundfile", "soxr", "statsmodels")
    record = {
        "seed": seed,
        "settings": settings,
        "versions": {"aaii": __version__, "python": platform.python_version()}
        | {name: version(name) for name in libraries},
        "checksums": {str(path): digest(path) for path in inputs}
        | {"samples of all clips": hashlib.sha256("".join(table.checksum).encode()).hexdigest()},
    }
    with writing_folder(out, "evaluate") as folder:
        write_evaluation(folder, found, design, outcomes, record)
        write_table(table[["path", "start", "end", "individual", "kind", "split", "checksum"]], folder / "clips.csv")


def _identity_table(outcomes: list[Outcome]) -> pd.DataFrame:
    rows = []
    for outcome in outcomes:
        for test in ("foreground", "background"):
            trial = outcome.trials.get(test)
            if trial and trial.prediction.embeddings is not None:
                measures = identity_information(
                    trial.prediction.embeddings, trial.answers.truth, trial.answers.encounter
                )
                rows += [{"recipe": outcome.recipe, "test": test} | measures] if measures else []
    return pd.DataFrame(rows).rename(columns={"bits": "Beecher's statistic", "score": "discrimination score"})
