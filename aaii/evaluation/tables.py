"""The tables of an evaluation."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from aaii.data.table import apart_from, key
from aaii.evaluation.intervals import Estimates, over_encounters, paired_bootstrap, widened
from aaii.evaluation.metrics import Answers
from aaii.evaluation.probes import Design
from aaii.evaluation.signature import signature_table
from aaii.evaluation.trials import Outcome

INTERVAL = ["value", "ci_low", "ci_high"]
CONTEXT = ["session", "date", "time", "site", "recorder", "sex", "call_type", "distance_m", "label_source"]
_DAY_BINS = {-np.inf: "before", -1: "0", 0: "1-2", 2: "3-7", 7: "8-30", 30: "31-180", 180: "over 180"}
_FEW_DISTANCES = 6
_READ_BY_STATS = ["metric", *INTERVAL, "test_clips"]


def results_table(found: dict[str, Estimates], design: Design, scenario: str) -> pd.DataFrame:
    """results.csv. ``test_clips`` holds marks of the test audio, by which scenarios that share clips are recognised."""
    rows = [(scenario, recipe, *what, *estimate) for recipe, own in found.items() for what, estimate in own.items()]
    table = pd.DataFrame(rows, columns=["scenario", "recipe", "test", "metric", *INTERVAL])
    calls = design.tests["foreground"]
    # The smallest hashes are a fair sample of the clips, and the same sample in any scenario that has them.
    marks = sorted(
        {hashlib.sha256(mark.encode()).hexdigest()[:8] for mark in calls.table.get("checksum", calls.table.file)}
    )
    counted = (table.test == "foreground") & (table.metric == "clips")
    return table.assign(
        synthetic="yes" if calls.synthetic else "no", test_clips=np.where(counted, " ".join(marks[:64]), "")
    )


def predictions_table(outcomes: list[Outcome], scenario: str, own_columns: pd.DataFrame) -> pd.DataFrame:
    """predictions.csv: a row for each recipe, test and clip. ``own_columns`` are the user's, by manifest row."""
    parts = []
    for outcome in outcomes:
        for test, trial in outcome.trials.items():
            if test == "signature":
                continue
            table = trial.table
            given = table[["path", "start", "end", "individual"]].assign(best_match=trial.best_match)
            given.insert(0, "test", test)
            given.insert(0, "recipe", outcome.recipe)
            probabilities = pd.DataFrame(trial.probabilities, columns=[f"p_{name}" for name in trial.classes])
            context = {
                "channel": table.channel.replace(0, ""),
                "encounter": table.encounter,
                "donor": table.get("donor", ""),
            }
            ours = pd.concat([given, probabilities], axis=1).assign(
                **context, scenario=scenario, synthetic=table.synthetic
            )
            parts.append(with_own_columns(ours.join(table[CONTEXT]), table.row, own_columns))
    return pd.concat(parts, ignore_index=True)


def with_own_columns(table: pd.DataFrame, rows: pd.Series, own_columns: pd.DataFrame) -> pd.DataFrame:
    """A table, with the user's columns for these manifest ``rows``."""
    theirs = own_columns.reindex(rows).set_axis(table.index)
    taken = {key(name) for name in [*table.columns, *_READ_BY_STATS]}
    return table.join(apart_from(theirs, [name for name in theirs if key(name) in taken]))


def groups_table(outcomes: list[Outcome], design: Design) -> pd.DataFrame:
    """Foreground results by animal, date, days since the animal's last training call, distance and call type."""
    rows = []
    groupings = dict(_groupings(design.tests["foreground"].table, design.training.training.foreground.table))
    for outcome in outcomes:
        trial = outcome.trials["foreground"]
        answers = trial.answers
        for column, metrics in answers.by_animal().items():
            size = (answers.truth == column).sum()
            rows += [
                (outcome.recipe, "individual", trial.classes[column], size, name, *found)
                for name, found in metrics.items()
            ]
        for by, values in groupings.items():
            for group, which in values.groupby(values, observed=True).indices.items():
                estimate = over_encounters(answers.correct[which], answers.encounter[which])
                rows.append((outcome.recipe, by, str(group), len(which), "accuracy", *estimate))
    return pd.DataFrame(rows, columns=["recipe", "by", "group", "clips", "metric", *INTERVAL])


def comparisons_table(answers: dict[str, Answers], seed: int) -> pd.DataFrame:
    """Each recipe less each earlier one on the same clips, by a paired bootstrap over animals."""
    rows, names = [], list(answers)
    for metric in ("auc", "balanced_accuracy"):
        for at, later in enumerate(names):
            for earlier in names[:at]:
                pair = answers[later].statistic(metric), answers[earlier].statistic(metric)
                difference = paired_bootstrap(*pair, len(answers[later].present), seed)
                # A call that only one recipe gets wrong moves its accuracy by one, and its AUC by about a half.
                least = answers[later].unseen_share / (2 if metric == "auc" else 1)
                rows.append((later, earlier, metric, *widened(difference, least)))
    return pd.DataFrame(rows, columns=["recipe", "against", "metric", *INTERVAL])


def confusions_table(outcomes: list[Outcome]) -> pd.DataFrame:
    """Each pair of animals of which one was taken for the other, the most confused first.

    ``share`` is the mean of the two animals' shares of calls that were given the other's name.
    """
    rows = []
    for outcome in outcomes:
        trial = outcome.trials["foreground"]
        calls = trial.table.individual.value_counts()
        mistakes = Counter(
            pair for pair in zip(trial.table.individual, trial.best_match, strict=True) if len(set(pair)) > 1
        )
        pairs = []
        for first, second in sorted({tuple(sorted(pair)) for pair in mistakes}):
            counts = [(mistakes[one, other], calls.get(one, 0)) for one, other in ((first, second), (second, first))]
            share = np.mean([wrong / of for wrong, of in counts if of])
            pairs.append((outcome.recipe, first, second, *counts[0], *counts[1], share))
        rows += sorted(pairs, key=lambda pair: -pair[-1])
    names = ["first", "second", "first_as_second", "first_calls", "second_as_first", "second_calls", "share"]
    return pd.DataFrame(rows, columns=["recipe", *names])


def signatures_table(outcomes: list[Outcome]) -> pd.DataFrame:
    """The evidence in each part of one call of each animal, and the name that the whole call was given."""
    parts = []
    for outcome in outcomes:
        if trial := outcome.trials.get("signature"):
            plain, origin = outcome.trials["foreground"], trial.table.origin.to_numpy(int)
            part = signature_table(
                trial.table, trial.answers.truth, trial.prediction.probabilities, plain.prediction.probabilities[origin]
            )
            part.insert(0, "recipe", outcome.recipe)
            parts.append(part.assign(best_match=plain.best_match[origin]))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _groupings(test: pd.DataFrame, trained: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    for column in ("date", "call_type"):
        if (test[column] != "").any():
            yield column, test[column].where(test[column] != "")
    last = pd.to_datetime(trained.date, errors="coerce").groupby(trained.individual).max()
    days = (pd.to_datetime(test.date, errors="coerce") - last.reindex(test.individual).to_numpy()).dt.days
    if days.notna().any():
        yield "days_since_training", pd.cut(days, [*_DAY_BINS, np.inf], labels=list(_DAY_BINS.values()))
    if test.distance_m.nunique() > 1:
        yield "distance_m", _distance_classes(test.distance_m)


def _distance_classes(metres: pd.Series) -> pd.Series:
    """Each distance if there are only a few, and otherwise about four classes, cut at round numbers."""
    if metres.nunique() <= _FEW_DISTANCES:
        return metres.astype("category").cat.rename_categories(lambda distance: f"{distance:g}")
    cuts = np.unique([float(f"{quartile:.2g}") for quartile in metres.quantile([0.25, 0.5, 0.75])])
    labels = [f"under {cuts[0]:g}", *(f"{near:g} to {far:g}" for near, far in pairwise(cuts)), f"{cuts[-1]:g} or more"]
    return pd.cut(metres, [-np.inf, *cuts, np.inf], right=False, labels=labels)
