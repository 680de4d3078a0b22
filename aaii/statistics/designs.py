"""Which mixed models a table of results supports, as data for either engine to fit.

``r/mixed_models.R`` builds the same models for users without Python, and a test holds the two together.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aaii.recipes.paper import CONFIGURATIONS

FACTORS = ["learnt", "mixing", "background_class"]
_INTERACTION = ["improved", "probe", "improved:probe"]
_CLIPS_IF_UNKNOWN = 1_000

# Stowell and others (2019), Tables 2 to 5, in the order of the terms.
PUBLISHED = {
    "Table 2": [0.8199, 0.3093, 0.2509, 0.0626],
    "Table 3": [1.8543, -0.5044, -0.8734, -0.0141],
    "Table 4": [0.792, 0.852, -0.562, -0.896],
    "Table 5": [0.873, 0.820, -0.333, 0.225],
}


@dataclass(frozen=True)
class ModelDesign:
    """The response is the column ``y``. Terms and columns are our own names, and ``labels`` are theirs for display."""

    name: str
    title: str
    family: str
    data: pd.DataFrame
    fixed: list[str]
    random: list[str]
    labels: list[str]
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def design_matrix(data: pd.DataFrame, terms: list[str]) -> np.ndarray:
    """A column of ones, and one for each term."""
    return np.column_stack([np.ones(len(data)), *(data[term.split(":")].prod(axis=1) for term in terms)])


def study_designs(results: pd.DataFrame) -> list[ModelDesign]:
    """The paper's models (sections 2.6 and 2.7) that these results can support."""
    counts = results[(results.test == "foreground") & (results.metric == "clips")].drop_duplicates("scenario")
    marks = [mark for cell in counts.get("test_clips", []) for mark in set(str(cell).split())]
    flags = ["Some scenarios share test clips, so they are not independent."] * (len(set(marks)) < len(marks))
    rows = results[results.recipe.isin(CONFIGURATIONS) & np.isfinite(results.value)]
    rows = rows.assign(
        **{name: [float(getattr(CONFIGURATIONS[recipe], name)) for recipe in rows.recipe] for name in FACTORS}
    )
    rows = rows.assign(improved=rows.learnt, probe=(rows.test != "foreground").astype(float), y=rows.value)
    rows["clips"] = rows.scenario.map(counts.set_index("scenario").value).fillna(_CLIPS_IF_UNKNOWN)
    auc = rows[rows.metric == "auc"]
    pair = auc[(auc.learnt == auc.mixing) & (auc.background_class == 0)]
    grid = ["Feature learning", "Mixing", "Background class"]
    plans = [
        ("Table 2", "Foreground AUC", "beta", auc[auc.test == "foreground"], FACTORS, grid),
        (
            "Table 3",
            "Adversarial RMSE",
            "gamma",
            rows[(rows.metric == "rmse") & (rows.test == "adversarial")],
            FACTORS,
            grid,
        ),
    ]
    for name, test in (("Table 4", "background"), ("Table 5", "adversarial")):
        labels = ["Improved recipe", f"{test.capitalize()} test", "Interaction"]
        plans.append(
            (
                name,
                f"AUC, foreground against {test}",
                "beta",
                pair[pair.test.isin(["foreground", test])],
                _INTERACTION,
                labels,
            )
        )
    designs = []
    for name, title, family, data, terms, labels in plans:
        if data.scenario.nunique() < 2 or np.linalg.matrix_rank(design_matrix(data, terms)) <= len(terms):
            continue
        y, notes = _within_range(data.y, data.clips, family)
        columns = [term for term in terms if ":" not in term]
        table = data[columns].assign(y=y, scenario=pd.factorize(data.scenario)[0])
        designs.append(ModelDesign(name, title, family, table, terms, ["scenario"], labels, flags, notes))
    return designs


def _within_range(y: pd.Series, clips: pd.Series, family: str) -> tuple[pd.Series, list[str]]:
    if family == "beta" and ((y <= 0) | (y >= 1)).any():
        note = "An AUC was exactly 0 or 1, so each became (AUC × (n − 1) + ½) / n, with n test clips."
        return (y * (clips - 1) + 0.5) / clips, [note]
    if family == "gamma" and (y <= 0).any():
        return y.where(y > 0, min([*y[y > 0], 1]) / 2), ["An RMSE of exactly 0 became half the smallest other."]
    return y, []


def evaluation_design(predictions: pd.DataFrame) -> ModelDesign:
    """Whether each clip was named right, by recipe, test and their interaction; the first of each is the baseline."""
    rows = predictions[predictions.test.isin(["foreground", "background", "adversarial"])]
    clip = rows.path.astype(str) + " " + rows.start.astype(str) + " " + rows.channel.astype(str)
    data = pd.DataFrame(
        {
            "y": (rows.individual == rows.best_match).astype(float),
            "animal": pd.factorize(rows.individual)[0],
            "encounter": pd.factorize(rows.encounter.where(rows.encounter != "", clip))[0],
        }
    )
    labels = {}
    for column in ("recipe", "test"):
        for number, level in enumerate(rows[column].unique()[1:]):
            data[f"{column}{number}"], labels[f"{column}{number}"] = (rows[column] == level).astype(float), str(level)
    mains = dict(labels)
    for recipe in (term for term in mains if term.startswith("recipe")):
        for test in (term for term in mains if term.startswith("test") and (data[recipe] * data[term]).any()):
            labels[f"{recipe}:{test}"] = f"{mains[recipe]} × {mains[test]}"
    certain = data.y.groupby([rows.recipe, rows.test]).mean().isin([0, 1]).any()
    flags = ["A recipe is always right or always wrong in a test, so its effect has no finite estimate."] * bool(
        certain
    )
    notes = [f"Effects are log odds of the right name, against {rows.recipe.iloc[0]} on the {rows.test.iloc[0]} test."]
    return ModelDesign(
        "Correctness",
        "Clips named right",
        "binomial",
        data,
        list(labels),
        ["animal", "encounter"],
        list(labels.values()),
        flags,
        notes,
    )
