"""Fit the mixed models with glmmTMB or, without it, their nearest in statsmodels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from aaii.errors import InputError
from aaii.statistics.designs import PUBLISHED, ModelDesign
from aaii.statistics.r_engine import REMEDY, RError, fit_in_r, r_is_installed

ENGINES = ("auto", "r", "python", "none")
_LINKS = {
    "beta": "beta family, logit link",
    "gamma": "gamma family, log link",
    "binomial": "binomial family, logit link",
}
_RESPONSES = {"beta": "AUC", "gamma": "RMSE", "binomial": "accuracy"}


@dataclass(frozen=True)
class Fit:
    """One fitted model. If it has ``flags``, its p-values are under ``p_flagged`` and ``p`` is blank.

    Each term is also given on the scale of the ``response``: the value ``without`` it, and that ``fitted`` with it.
    """

    name: str
    title: str
    model: str
    coefficients: pd.DataFrame = field(default_factory=pd.DataFrame)
    aic: pd.DataFrame = field(default_factory=pd.DataFrame)
    overdispersion: float = float("nan")
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    response: str = ""


def check_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise InputError(f"--stats is '{engine}'. Choose from {', '.join(ENGINES)}.")


def fit_models(designs: list[ModelDesign], engine: str = "auto") -> tuple[list[Fit], list[str]]:
    """The fits, and notes on the engine. If R is asked for and fails, statsmodels stands in and the note says why."""
    check_engine(engine)
    if engine == "none" or not designs:
        return [], []
    notes = []
    if engine == "r" or (engine == "auto" and r_is_installed()):
        requests = [
            {"data": d.data.to_dict("list"), "family": d.family, "fixed": d.fixed, "random": d.random} for d in designs
        ]
        try:
            answers = fit_in_r(requests)
            models = [f"glmmTMB, {_LINKS[d.family]}, random intercept for {' and '.join(d.random)}" for d in designs]
            return [_tabulate(*parts) for parts in zip(designs, models, answers, strict=True)], []
        except RError as error:
            notes.append(f"{error} The nearest models in statsmodels were fitted instead.")
    elif engine == "auto":
        notes.append(
            f"R was not found, so statsmodels fitted the nearest models that it has. For mixed models: {REMEDY}"
        )
    from aaii.statistics.python_engine import MODELS, fit_in_python

    return [_tabulate(design, MODELS[design.family], fit_in_python(design)) for design in designs], notes


def fits_table(fits: list[Fit]) -> pd.DataFrame:
    """statistics.csv: every coefficient, with its model's name and flags."""
    parts = [fit.coefficients.assign(table=fit.name, model=fit.model, flags=" ".join(fit.flags)) for fit in fits]
    table = pd.concat(parts, ignore_index=True)
    return table[["table", *table.columns.drop("table")]]


def _tabulate(design: ModelDesign, model: str, answer: dict[str, Any]) -> Fit:
    if "error" in answer or len(answer["estimate"]) != len(design.fixed) + 1:
        failure = f"The model could not be fitted: {answer.get('error', 'some effects cannot be told apart')}"
        return Fit(design.name, design.title, model, flags=[failure])
    estimate, half = np.array(answer["estimate"]), answer.get("quantile", 1.959964) * np.array(answer["se"])
    flags = [*design.flags, *(" ".join(flag.split()) for flag in answer["flags"])]
    flags += ["Some standard errors could not be estimated."] * (not np.isfinite(half).all())
    table = pd.DataFrame(
        {
            "term": ["Intercept", *design.labels],
            "estimate": estimate,
            "ci_low": estimate - half,
            "ci_high": estimate + half,
        }
    )
    table = table.assign(
        p=np.nan if flags else answer["p"],
        p_flagged=answer["p"] if flags else np.nan,
        published=PUBLISHED.get(design.name, np.nan),
    )
    table = table.join(_on_response_scale(design, table))
    names = dict(zip(design.fixed, design.labels, strict=True))
    kept = [
        " + ".join(names[term] for term in terms.split(" + ") if term) or "Intercept only"
        for terms in answer["aic_terms"]
    ]
    aic = pd.DataFrame({"terms": kept, "aic": answer["aic"]}).sort_values("aic")
    aic["delta"] = aic.aic - aic.aic.min()
    overdispersion, response = float(answer["overdispersion"][0]), _RESPONSES[design.family]
    return Fit(design.name, design.title, model, table, aic, overdispersion, flags, design.notes, response)


def _on_response_scale(design: ModelDesign, coefficients: pd.DataFrame) -> pd.DataFrame:
    """Each term added to the intercept, and an interaction to its main effects too. The interval is the term's own."""
    intercept, *effects = coefficients.estimate
    effect = dict(zip(design.fixed, effects, strict=True))
    before = np.array(
        [0, *(intercept + sum(effect[main] for main in term.split(":") if main != term) for term in design.fixed)]
    )
    inverse = np.exp if design.family == "gamma" else expit
    with np.errstate(over="ignore"):
        columns = {"without": np.r_[np.nan, inverse(before[1:])]}
        for name, column in (("fitted", "estimate"), ("fitted_low", "ci_low"), ("fitted_high", "ci_high")):
            columns[name] = inverse(before + coefficients[column].to_numpy())
    return pd.DataFrame(columns)
