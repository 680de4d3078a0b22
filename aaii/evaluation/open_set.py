"""Open-set metrics. A known call counts only if it is accepted *and* named right; a stranger counts if accepted."""

import numpy as np
import pandas as pd

from aaii.data.clips import encounters
from aaii.evaluation.intervals import Estimate, Estimates, widened
from aaii.evaluation.metrics import Answers
from aaii.evaluation.trials import Outcome, Trial

OPEN_TESTS = ("strangers", "newcomers")
_DRAWS = 300


def curve(outcome: Outcome) -> pd.DataFrame:
    """Known calls accepted and named right, against strangers accepted, as the threshold falls."""
    known, strangers = outcome.trials["foreground"], outcome.trials["strangers"].prediction.score
    thresholds = np.r_[np.unique(strangers)[::-1], -np.inf]
    right = np.where(known.answers.correct, known.prediction.score, -np.inf)
    return pd.DataFrame({"strangers_accepted": _above(strangers, thresholds), "known_named": _above(right, thresholds)})


def open_set_estimates(outcome: Outcome, false_accept: float) -> Estimates:
    """The figures with a threshold chosen in hindsight, and those at the threshold that training set."""
    known, strangers = outcome.trials["foreground"], outcome.trials["strangers"]
    scores, correct, foreign = known.prediction.score, known.answers.correct, strangers.prediction.score
    rng = np.random.default_rng(0)
    animals = [list(trial.table.groupby("individual").indices.values()) for trial in (known, strangers)]
    draws = []
    for _ in range(_DRAWS if len(animals[1]) > 1 else 0):
        ours, theirs = (
            np.concatenate([rows[at] for at in rng.integers(len(rows), size=len(rows))]) for rows in animals
        )
        draws.append(_hindsight(scores[ours], correct[ours], foreign[theirs], false_accept))
    bounds = np.quantile(draws, [0.025, 0.975], axis=0).T if draws else [(), ()]
    values = _hindsight(scores, correct, foreign, false_accept)
    found = {
        ("open_set", metric): widened(Estimate(value, *bound), known.answers.unseen_share, lowest=0)
        for metric, value, bound in zip(("named_at_promised_rate", "equal_error_rate"), values, bounds, strict=True)
    }
    if outcome.gate is None or not outcome.gate.usable:
        return found
    found["open_set", "promised_rate"] = Estimate(false_accept)
    for test, trial in outcome.trials.items():
        accepted = outcome.gate.decide(trial.prediction.score, trial.prediction.detection, false_accept) == "known"
        if test in ("foreground", "adversarial"):
            found[test, "accepted_and_right"] = _rate(trial, accepted & trial.answers.correct)
        elif test in ("background", *OPEN_TESTS):
            found[test, "accepted"] = _rate(trial, accepted)
        if test == "newcomers":
            found[test, "inherited_name"] = _rate(
                trial, accepted & (trial.best_match == trial.table.donor.to_numpy(str))
            )
    return found


def _above(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    return 1 - np.searchsorted(np.sort(scores), thresholds, "right") / len(scores)


def _hindsight(known: np.ndarray, correct: np.ndarray, strangers: np.ndarray, rate: float) -> tuple[float, float]:
    threshold = np.sort(strangers)[::-1][min(int(rate * len(strangers)), len(strangers) - 1)]
    thresholds = np.r_[-np.inf, np.unique(np.r_[known, strangers])]
    accepted, missed = _above(strangers, thresholds), 1 - _above(known, thresholds)
    at = np.abs(accepted - missed).argmin()
    return float(((known > threshold) & correct).mean()), float((accepted[at] + missed[at]) / 2)


def _rate(trial: Trial, happened: np.ndarray) -> Estimate:
    animals = pd.factorize(trial.table.individual)[0]
    return Answers(trial.prediction.probabilities, animals, encounters(trial.table)).share(happened, balanced=False)
