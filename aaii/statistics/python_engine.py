"""The nearest models that statsmodels has, for when there is no R. They answer in the form of R's ``fit_model``."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.othermod.betareg import BetaModel

from aaii.statistics.designs import ModelDesign, design_matrix

MODELS = {
    "beta": "beta regression with scenario as a fixed effect (statsmodels); not a mixed model",
    "gamma": "gamma regression, log link, with scenario as a fixed effect (statsmodels); not a mixed model",
    "binomial": "logistic regression with standard errors clustered by animal (statsmodels); not a mixed model, so its "
    "effects are averages over animals and lie nearer zero",
}
_FEWEST_ANIMALS = 5


def fit_in_python(design: ModelDesign) -> dict[str, Any]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = _fit(design, design.fixed)
            kept = slice(len(design.fixed) + 1)
            answer = {"estimate": fit.params[kept], "se": fit.bse[kept]}
        except (ValueError, np.linalg.LinAlgError, ZeroDivisionError) as error:
            return {"error": str(error)}
        flags = [f"statsmodels warned: {w.message}" for w in caught if w.category.__module__.startswith("statsmodels")]
        reduced = [] if design.family == "binomial" else _reductions(design.fixed)
        aic = [fit.aic, *(_fit(design, terms).aic for terms in reduced)]
    if not getattr(fit, "mle_retvals", {}).get("converged", getattr(fit, "converged", True)):
        flags.append("The fit did not converge.")
    freedom = fit.df_resid
    if design.family == "binomial":
        freedom = design.data.animal.nunique() - 1
        flags += [f"Only {freedom + 1} animals: too few for clustered standard errors."] * (
            freedom + 1 < _FEWEST_ANIMALS
        )
    elif design.data.scenario.nunique() < _FEWEST_ANIMALS:
        flags.append(
            f"Only {design.data.scenario.nunique()} scenarios: the effects hold for these, not for "
            "scenarios in general."
        )
    pearson = (fit.resid_pearson**2).sum() / (fit.scale if design.family == "gamma" else 1)
    with np.errstate(all="ignore"):
        p = 2 * stats.t.sf(np.abs(answer["estimate"] / answer["se"]), freedom)
    return answer | {
        "p": p, "quantile": stats.t.ppf(0.975, freedom), "aic": aic, "flags": list(dict.fromkeys(flags)),
        "aic_terms": [" + ".join(terms) for terms in [design.fixed, *reduced]],
        "overdispersion": [pearson / fit.df_resid],
    }  # fmt: skip


def _fit(design: ModelDesign, terms: list[str]) -> Any:
    y, columns = design.data.y.to_numpy(), design_matrix(design.data, terms)
    if design.family == "binomial":
        return GLM(y, columns, families.Binomial()).fit(
            cov_type="cluster", cov_kwds={"groups": design.data.animal.to_numpy()}
        )
    # Contrasts that sum to zero leave the intercept at the average scenario, as a random effect does.
    scenarios = pd.get_dummies(design.data.scenario).to_numpy(float)
    columns = np.column_stack([columns, scenarios[:, 1:] - scenarios[:, :1]])
    if design.family == "beta":
        return BetaModel(y, columns).fit(disp=False, maxiter=2_000)
    return GLM(y, columns, families.Gamma(families.links.Log())).fit()


def _reductions(terms: list[str]) -> list[list[str]]:
    subsets = (list(kept) for size in reversed(range(len(terms))) for kept in combinations(terms, size))
    return [kept for kept in subsets if all(part in kept for term in kept for part in term.split(":"))]
