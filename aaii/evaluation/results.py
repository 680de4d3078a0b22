"""From a recipe's trials to its estimates and tables."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

from aaii.evaluation.intervals import Estimate, Statistic, paired_bootstrap, proportion, student
from aaii.evaluation.metrics import Answers, two_sample_auc
from aaii.evaluation.open_set import OPEN_TESTS, open_set_estimates
from aaii.evaluation.probes import Design, Outcome, Trial
from aaii.evaluation.verdict import Estimates

METRICS = ("auc", "auc_pooled", "accuracy", "balanced_accuracy")
INTERVAL = ["value", "ci_low", "ci_high"]
_DAY_BINS = {-np.inf: "before", -1: "0", 0: "1-2", 2: "3-7", 7: "8-30", 30: "31-180", 180: "over 180"}


def estimates(outcome: Outcome, design: Design, seed: int, false_accept: float) -> Estimates:
    """Every figure of results.csv for one recipe, keyed by test and metric."""
    answers = {test: trial.answers for test, trial in outcome.trials.items() if test not in OPEN_TESTS}
    found = {(test, metric): given.estimate(metric) for test, given in answers.items() for metric in METRICS}
    plain = answers["foreground"]
    for test in answers.keys() - {"foreground", "background", "site_signature", "shuffled_split"}:
        before = plain[outcome.trials[test].table.origin.to_numpy(int)]
        found[test, "rmse"] = answers[test].rmse(before.probabilities)
        found[test, "accuracy_drop"] = _change(before, before.correct.astype(float) - answers[test].correct)
    if "background" in answers:
        found |= _leakage(outcome.trials["foreground"], outcome.trials["background"], seed)
    if "adversarial" in answers:
        found |= _harm(outcome.trials["adversarial"], outcome.trials.get("own_background"))
    if "shuffled_split" in answers:
        shuffled, honest = (
            _over(plain.present, given, "balanced_accuracy") for given in (answers["shuffled_split"], plain)
        )
        found["shuffled_split", "inflation"] = student(lambda w: shuffled(w) - honest(w), len(plain.present))
    if "transfer" not in design.not_run:
        for test, which in _novelty(outcome.trials["foreground"].table, design.training.training.foreground.table):
            found |= {(test, metric): plain[which].estimate(metric) for metric in ("accuracy", "balanced_accuracy")}
            found[test, "clips"] = Estimate(float(which.sum()))
    if "strangers" in outcome.trials:
        found |= open_set_estimates(outcome, false_accept)
    if outcome.frames:
        found |= {key: Estimate(value) for key, value in outcome.frames.figures.items()}
    found |= {(test, "clips"): Estimate(float(len(trial.table))) for test, trial in outcome.trials.items()}
    order = list(dict.fromkeys([*outcome.trials, *(test for test, _ in found)]))
    return dict(sorted(found.items(), key=lambda item: order.index(item[0][0])))


def results_table(found: dict[str, Estimates], design: Design, scenario: str) -> pd.DataFrame:
    """results.csv. ``test_clips`` holds marks of the test audio, by which scenarios that share clips are recognised."""
    rows = [(scenario, recipe, *key, *estimate) for recipe, own in found.items() for key, estimate in own.items()]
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


def predictions_table(outcomes: list[Outcome], scenario: str) -> pd.DataFrame:
    """predictions.csv: a row for each recipe, test and clip."""
    parts = []
    for outcome in outcomes:
        for test, trial in outcome.trials.items():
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
            parts.append(
                pd.concat([given, probabilities], axis=1).assign(
                    **context, scenario=scenario, synthetic=table.synthetic
                )
            )
    return pd.concat(parts, ignore_index=True)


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
                own = answers[which]
                estimate = (
                    own.estimate("accuracy")
                    if len(own.present) > 1
                    else next(iter(own.by_animal().values()))["accuracy"]
                )
                rows.append((outcome.recipe, by, str(group), len(which), "accuracy", *estimate))
    return pd.DataFrame(rows, columns=["recipe", "by", "group", "clips", "metric", *INTERVAL])


def comparisons_table(answers: dict[str, Answers], seed: int) -> pd.DataFrame:
    """Each recipe less each earlier one on the same clips, by a paired bootstrap over animals."""
    rows, names = [], list(answers)
    for metric in ("auc", "balanced_accuracy"):
        for at, later in enumerate(names):
            for earlier in names[:at]:
                pair = answers[later].statistic(metric), answers[earlier].statistic(metric)
                rows.append((later, earlier, metric, *paired_bootstrap(*pair, len(answers[later].present), seed)))
    return pd.DataFrame(rows, columns=["recipe", "against", "metric", *INTERVAL])


def _over(animals: np.ndarray, answers: Answers, metric: str) -> Statistic:
    """A statistic of ``answers`` that takes weights for a wider list of ``animals``."""
    statistic, columns = answers.statistic(metric), np.searchsorted(animals, answers.present)
    return lambda weights: statistic(weights[:, columns])


def _change(answers: Answers, values: np.ndarray) -> Estimate:
    return student(answers.mean(values), len(answers.present))


def _leakage(foreground: Trial, background: Trial, seed: int) -> Estimates:
    calls, silent = foreground.answers, background.answers
    animals = np.union1d(calls.present, silent.present)
    heard, unheard = _over(animals, calls, "auc"), _over(animals, silent, "auc")
    found = {("background", "permutation_p"): Estimate(silent.permutation_p(seed))}
    if calls.estimate("auc").low > 0.5:
        found["background", "leakage"] = student(lambda w: (unheard(w) - 0.5) / (heard(w) - 0.5), len(animals))
    high, low = foreground.prediction.detection, background.prediction.detection
    if high is not None and low is not None:
        units = np.searchsorted(animals, calls.truth), np.searchsorted(animals, silent.truth)
        auc = two_sample_auc(high, units[0], low, units[1], len(animals))
        found["detection", "auc"] = proportion(auc, len(animals), calls.encounter.max() + 1)
    return found


def _harm(adversarial: Trial, own: Trial | None) -> Estimates:
    answers = adversarial.answers
    named = adversarial.best_match == adversarial.table.donor.to_numpy(str)
    # By chance, the donor gets one share of the errors in as many as there are wrong names.
    chance = ~answers.correct / (len(adversarial.classes) - 1)
    found = {
        ("adversarial", "donor_named"): answers.share(named),
        ("adversarial", "donor_excess"): _change(answers, named - chance),
    }
    if own is not None:
        _, here, there = np.intersect1d(adversarial.table.origin, own.table.origin, return_indices=True)
        if len(here):
            found["adversarial", "harm"] = _change(
                answers[here], own.answers.correct[there].astype(float) - answers.correct[here]
            )
    return found


def _novelty(test: pd.DataFrame, trained: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Masks of the test calls from a date, recorder or site that their animal was, or was not, trained on."""
    for column in ("date", "recorder", "site"):
        seen = pd.MultiIndex.from_frame(test[["individual", column]]).isin(
            list(zip(trained.individual, trained[column], strict=True))
        )
        # Nothing is known to be new to an animal that has a training call without this column.
        known = (test[column] != "").to_numpy()
        new = known & ~seen & ~test.individual.isin(trained.individual[trained[column] == ""]).to_numpy()
        yield from (
            (f"{name}_{column}", which) for name, which in (("same", known & seen), ("other", new)) if which.any()
        )


def _groupings(test: pd.DataFrame, trained: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    for column in ("date", "call_type"):
        if (test[column] != "").any():
            yield column, test[column].where(test[column] != "")
    last = pd.to_datetime(trained.date, errors="coerce").groupby(trained.individual).max()
    days = (pd.to_datetime(test.date, errors="coerce") - last.reindex(test.individual).to_numpy()).dt.days
    if days.notna().any():
        yield "days_since_training", pd.cut(days, [*_DAY_BINS, np.inf], labels=list(_DAY_BINS.values()))
    if test.distance_m.nunique() > 1:
        quarters = pd.qcut(test.distance_m, 4, duplicates="drop")
        yield "distance_m", quarters.cat.rename_categories(lambda span: f"{max(0, span.left):.4g} to {span.right:.4g}")
