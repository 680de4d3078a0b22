"""Which test calls are new to their animal in some way, and what pooling the calls of one day is worth."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from aaii.evaluation.intervals import Estimate, Estimates
from aaii.evaluation.metrics import Answers
from aaii.evaluation.pooling import NEVER_IMPOSSIBLE
from aaii.evaluation.trials import Trial

POOL_SIZES = (1, 3, 5, 10)
_DRAWS_A_DAY = 100


def novelty(test: pd.DataFrame, trained: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Masks of the test calls of a date, recorder, site or call type that their animal was, or was not, trained on."""
    for column in ("date", "recorder", "site", "call_type"):
        seen = pd.MultiIndex.from_frame(test[["individual", column]]).isin(
            list(zip(trained.individual, trained[column], strict=True))
        )
        # Nothing is known to be new to an animal that has a training call without this column.
        known = (test[column] != "").to_numpy()
        new = known & ~seen & ~test.individual.isin(trained.individual[trained[column] == ""]).to_numpy()
        yield from (
            (f"{name}_{column}", which) for name, which in (("same", known & seen), ("other", new)) if which.any()
        )


def on_own_recorder(test: pd.DataFrame, trained: pd.DataFrame) -> np.ndarray:
    """Which test calls come from a recorder that only their animal was trained on, such as a collar."""
    owners = trained[trained.recorder != ""].drop_duplicates(["recorder", "individual"])
    sole = owners.drop_duplicates("recorder", keep=False).set_index("recorder").individual
    return (test.recorder.map(sole) == test.individual).to_numpy(bool)


def residents(test: pd.DataFrame, trained: pd.DataFrame, animals: np.ndarray) -> np.ndarray:
    """For each test call, which of the ``animals`` were trained at its site."""
    counts = pd.crosstab(trained.site, trained.individual)
    return counts.reindex(index=test.site, columns=animals, fill_value=0).to_numpy() > 0


def pooled_estimates(trial: Trial, seed: int) -> Estimates:
    """Balanced accuracy when several calls of one animal and day are judged together, as ``identify --by`` does.

    The calls are drawn from different encounters, so a size counts only the days with that many. Without dates,
    sessions stand for days.
    """
    table, answers, rng = trial.table, trial.answers, np.random.default_rng(seed)
    day = table.date.where(table.date != "", table.session)
    evidence = np.log(answers.probabilities + NEVER_IMPOSSIBLE)
    rows = []
    for (_, date), calls in sorted(table.groupby([table.individual, day]).indices.items()):
        if not date:
            continue
        calls = calls[np.argsort(answers.encounter[calls], kind="stable")]
        _, firsts, sizes = np.unique(answers.encounter[calls], return_index=True, return_counts=True)
        met = rng.permuted(np.tile(np.arange(len(firsts)), (_DRAWS_A_DAY, 1)), axis=1)[:, : max(POOL_SIZES)]
        named = evidence[calls[firsts[met] + rng.integers(sizes[met])]].cumsum(axis=1).argmax(axis=2)
        right = (named == answers.truth[calls[0]]).mean(axis=0)
        right[0] = answers.correct[calls].mean()  # single calls need no sampling
        rows += [(size, calls[0], right[size - 1], len(firsts) // size) for size in POOL_SIZES if size <= len(firsts)]
    found = {}
    for size, days in pd.DataFrame(rows, columns=["size", "call", "right", "pools"]).groupby("size"):
        # A day counts once for each pool that its encounters could fill without using any twice.
        days = days.loc[days.index.repeat(days.pools)]
        pools = Answers(answers.probabilities[days.call], answers.truth[days.call], np.arange(len(days)))
        found[f"pooled_{size}", "balanced_accuracy"] = pools.share(days.right.to_numpy())
        found[f"pooled_{size}", "animals"] = Estimate(float(len(pools.present)))
        found[f"pooled_{size}", "days"] = Estimate(float(days.call.nunique()))
    return found
