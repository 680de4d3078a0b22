"""From a recipe's trials to the figures of results.csv."""

import numpy as np
import pandas as pd

from aaii.evaluation.intervals import Estimate, Estimates, Statistic, proportion, student, widened
from aaii.evaluation.metrics import Answers, two_sample_auc
from aaii.evaluation.open_set import OPEN_TESTS, open_set_estimates
from aaii.evaluation.probes import Design
from aaii.evaluation.transfer import novelty, on_own_recorder, pooled_estimates, residents
from aaii.evaluation.trials import Outcome, Trial

METRICS = ("auc", "auc_pooled", "accuracy", "balanced_accuracy")
# These sets serve one figure of another test, and are not scored on their own.
_AUXILIARY = ("adversarial_repeats", "own_background_repeats", "signature")
_WITHOUT_THE_CALL = ("background", "own_noise")
_RETRAINED = ("site_signature", "shuffled_split")
_NO_LEAD = 1e-9


def estimates(outcome: Outcome, design: Design, seed: int, false_accept: float) -> Estimates:
    """Every figure of results.csv for one recipe, keyed by test and metric."""
    trials = outcome.trials
    answers = {test: trial.answers for test, trial in trials.items() if test not in (*OPEN_TESTS, *_AUXILIARY)}
    found = {(test, metric): given.estimate(metric) for test, given in answers.items() for metric in METRICS}
    plain = answers["foreground"]
    found["foreground", "chance"] = Estimate(plain.chance)
    found["foreground", "animals"] = Estimate(float(len(plain.present)))
    found["foreground", "encounters"] = Estimate(float(plain.encounters))
    found["foreground", "permutation_p"] = Estimate(plain.permutation_p(seed))
    for test in answers.keys() - {"foreground", *_WITHOUT_THE_CALL, *_RETRAINED}:
        before = plain[trials[test].table.origin.to_numpy(int)]
        found[test, "rmse"] = answers[test].rmse(before.probabilities)
        found[test, "accuracy_drop"] = before.change(before.correct.astype(float) - answers[test].correct)
        if test in ("transplant", "call_alone", "call_covered"):
            found |= _lead_lost(test, before, answers[test])
    for test in answers.keys() & set(_WITHOUT_THE_CALL):
        found |= _leakage(test, plain, answers[test], seed)
    if "background" in answers:
        found |= _detection(trials["foreground"], trials["background"])
    for test in answers.keys() & {"adversarial", "transplant"}:
        found |= _donor(test, trials[test])
    if "adversarial" in answers and "own_background" in answers:
        found |= _harm(trials, plain)
    if (lost := found.get(("call_alone", "lead_lost"))) and (gone := found.get(("call_covered", "lead_lost"))):
        # Evidence outside the call shows either as a loss without it, or as a lead kept on it alone.
        found["signature", "outside_share"] = max(lost, Estimate(1 - gone.value, 1 - gone.high, 1 - gone.low))
    if "shuffled_split" in answers:
        found["shuffled_split", "inflation"] = _inflation(answers["shuffled_split"], plain)
    if "transfer" not in design.not_run:
        found |= _transfer(trials["foreground"], design.training.training.foreground.table)
    found |= pooled_estimates(trials["foreground"], seed)
    if "strangers" in trials:
        found |= open_set_estimates(outcome, false_accept)
    if outcome.frames:
        found |= {key: Estimate(value) for key, value in outcome.frames.figures.items()}
    found |= {(test, "clips"): Estimate(float(len(trial.table))) for test, trial in trials.items()}
    order = list(dict.fromkeys([*trials, *(test for test, _ in found)]))
    return dict(sorted(found.items(), key=lambda item: order.index(item[0][0])))


def _over(animals: np.ndarray, answers: Answers, metric: str) -> Statistic:
    """A statistic of ``answers`` that takes weights for a wider list of ``animals``."""
    statistic, columns = answers.statistic(metric), np.searchsorted(animals, answers.present)
    return lambda weights: statistic(weights[:, columns])


def _lead_lost(test: str, before: Answers, after: Answers) -> Estimates:
    """The share of the lead over chance in balanced accuracy that is lost, if there was a lead ``before``."""
    lead = before.estimate("balanced_accuracy").value - before.chance
    if lead < _NO_LEAD:
        return {}
    animals = np.union1d(before.present, after.present)
    had, kept = (_over(animals, given, "balanced_accuracy") for given in (before, after))
    lost = student(lambda weights: (had(weights) - kept(weights)) / (had(weights) - before.chance), len(animals))
    return {(test, "lead_lost"): widened(lost, after.unseen_share / lead, -np.inf, np.inf)}


def _leakage(test: str, calls: Answers, silent: Answers, seed: int) -> Estimates:
    found = {
        (test, "permutation_p"): Estimate(silent.permutation_p(seed)),
        (test, "animals"): Estimate(float(len(np.intersect1d(calls.present, silent.present)))),
    }
    if (auc := calls.estimate("auc")).low > 0.5:
        animals = np.union1d(calls.present, silent.present)
        heard, unheard = _over(animals, calls, "auc"), _over(animals, silent, "auc")
        share = student(lambda w: (unheard(w) - 0.5) / (heard(w) - 0.5), len(animals))
        least = silent.unseen_share / 2 / (auc.value - 0.5)
        found[test, "leakage"] = widened(share, least, -np.inf, np.inf)
    return found


def _detection(foreground: Trial, background: Trial) -> Estimates:
    high, low = foreground.prediction.detection, background.prediction.detection
    if high is None or low is None:
        return {}
    calls, silent = foreground.answers, background.answers
    animals = np.union1d(calls.present, silent.present)
    units = np.searchsorted(animals, calls.truth), np.searchsorted(animals, silent.truth)
    auc = two_sample_auc(high, units[0], low, units[1], len(animals))
    return {("detection", "auc"): proportion(auc, len(animals), calls.encounter.max() + 1)}


def _excess(answers: Answers, named: np.ndarray, names: np.ndarray | int = 1) -> Estimate:
    """How much more often some wrong ``names`` are given than if the errors fell evenly on all the wrong names."""
    return answers.change(named - ~answers.correct * names / (answers.probabilities.shape[1] - 1))


def _donor(test: str, trial: Trial) -> Estimates:
    named = trial.best_match == trial.table.donor.to_numpy(str)
    return {(test, "donor_named"): trial.answers.share(named), (test, "donor_excess"): _excess(trial.answers, named)}


def _right_by_call(*trials: Trial) -> pd.Series:
    """For each call of the foreground test, the share of the sounds made from it that were named right."""
    right = pd.concat([pd.Series(trial.answers.correct, trial.table.origin.to_numpy(int)) for trial in trials])
    return right.groupby(level=0).mean()


def _harm(trials: dict[str, Trial], plain: Answers) -> Estimates:
    own, other = (
        _right_by_call(*(trials[name] for name in (test, f"{test}_repeats") if name in trials))
        for test in ("own_background", "adversarial")
    )
    harm = (own - other).dropna()
    return {("adversarial", "harm"): plain[harm.index.to_numpy()].change(harm.to_numpy())} if len(harm) else {}


def _inflation(shuffled: Answers, plain: Answers) -> Estimate:
    animals = np.union1d(shuffled.present, plain.present)
    inflated, honest = (_over(animals, given, "balanced_accuracy") for given in (shuffled, plain))
    return widened(student(lambda weights: inflated(weights) - honest(weights), len(animals)), plain.unseen_share)


def _transfer(trial: Trial, trained: pd.DataFrame) -> Estimates:
    found: Estimates = {}
    plain, subsets = trial.answers, dict(novelty(trial.table, trained))
    for test, which in subsets.items():
        found |= {(test, metric): plain[which].estimate(metric) for metric in ("accuracy", "balanced_accuracy")}
        found[test, "clips"] = Estimate(float(which.sum()))
        found[test, "animals"] = Estimate(float(len(plain[which].present)))
    if "other_site" not in subsets:
        return found
    away = subsets["other_site"]
    found["other_site", "encounters"] = Estimate(float(plain[away].encounters))
    found["other_site", "own_recorder"] = Estimate(float(on_own_recorder(trial.table, trained)[away].mean()))
    lives_there = residents(trial.table, trained, trial.classes)
    # Where most of the animals live, a resident's name is what any guess would give.
    if (visits := away & lives_there.any(axis=1) & (lives_there.mean(axis=1) <= 0.5)).any():
        named = lives_there[np.arange(len(away)), plain.probabilities.argmax(axis=1)]
        found["other_site", "resident_named"] = plain[visits].share(named[visits])
        found["other_site", "resident_excess"] = _excess(plain[visits], named[visits], lives_there[visits].sum(axis=1))
    if "same_site" in subsets:
        found |= _lead_lost("other_site", plain[subsets["same_site"]], plain[away])
    return found
