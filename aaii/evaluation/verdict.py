"""The verdict on a recipe: leakage and harm, each judged against a margin and not by significance alone."""

from dataclasses import dataclass, field

import numpy as np

from aaii.evaluation.intervals import Estimate

CONFOUNDED, NOT_DETECTED, CANNOT_TELL = "confounded", "no background confound detected", "cannot tell from these data"

# The share of the foreground's AUC above chance that backgrounds alone may reach.
LEAKAGE_MARGIN = 0.25
# The balanced accuracy that another animal's background may cost, beyond what the animal's own costs.
HARM_MARGIN = 0.05
# The balanced accuracy that a change of microphone colour, reverberation or level may cost.
CHANNEL_MARGIN = 0.10

Estimates = dict[tuple[str, str], Estimate]


@dataclass(frozen=True)
class Verdict:
    """``outcome`` is one of the three phrases above; ``evidence`` and ``advice`` are sentences for the report."""

    outcome: str
    evidence: list[str]
    advice: list[str]
    channel_sensitive: list[str] = field(default_factory=list)


def judge(estimates: Estimates) -> Verdict:
    """Judge one recipe from its estimates, keyed by test and metric. A probe that was not run is never passed."""
    learnt = estimates["foreground", "auc"].low > 0.5
    leakage, leakage_text = _leakage(estimates, learnt)
    harm, harm_text = _harm(estimates)
    evidence = [leakage_text, harm_text]
    if CONFOUNDED in (leakage, harm):
        outcome = CONFOUNDED
        advice = [
            "Do not report the foreground score as recognition of the voice alone: the adversarial score is nearer.",
            "Train on more backgrounds, with a recipe that mixes them, and test animals away from their usual place.",
        ]
    elif leakage == harm == NOT_DETECTED:
        outcome = NOT_DETECTED
        advice = [
            "Report the score with these upper bounds. The probes see only sound added to the voice: a place can "
            "also act through filtering, reverberation or distance, so read the channel and transfer results too."
        ]
    else:
        outcome = CANNOT_TELL
        missing = ("background", "auc") not in estimates or ("adversarial", "harm") not in estimates
        advice = [
            "Run the background, adversarial and own-background probes. They need test backgrounds from each "
            "animal's recordings, which `aaii prepare` finds."
            if missing
            else "Record more animals, and more encounters of each, to narrow the intervals."
        ]
    if not learnt:
        evidence.insert(0, "The recipe is not shown to name the animals better than chance.")
    sensitive = [
        test.removeprefix("channel_")
        for (test, metric), drop in estimates.items()
        if test.startswith("channel_") and metric == "accuracy_drop" and drop.value > CHANNEL_MARGIN and drop.low > 0
    ]
    if sensitive:
        evidence.append(
            f"Channel: a change of {' or '.join(sensitive)} costs more than {100 * CHANNEL_MARGIN:.0f} points, so the "
            "answer depends on the path from animal to microphone."
        )
        advice.append("Test on other recorders, distances and habitats before you rely on it there.")
    return Verdict(outcome, evidence, advice, sensitive)


def _span(estimate: Estimate, form: str, scale: float = 1) -> str:
    value, low, high = (format(scale * number, form) for number in estimate)
    return f"{value} ({low} to {high})" if np.isfinite(estimate.low) else f"{value} (too few animals for an interval)"


def _leakage(estimates: Estimates, learnt: bool) -> tuple[str, str]:
    if ("background", "auc") not in estimates:
        return CANNOT_TELL, "Leakage: not run."
    auc = estimates["background", "auc"]
    text = f"Leakage: with the animal silent the AUC is {_span(auc, '.2f')}, where chance is 0.50."
    above_chance = auc.low > 0.5
    if not learnt or ("background", "leakage") not in estimates:
        return (CONFOUNDED if above_chance and auc.value > 0.5 + LEAKAGE_MARGIN / 2 else CANNOT_TELL), text
    share = estimates["background", "leakage"]
    text += f" That is {_span(share, '.0%')} of the foreground's lead over chance; the margin is {LEAKAGE_MARGIN:.0%}."
    if above_chance and share.value > LEAKAGE_MARGIN:
        return CONFOUNDED, text
    return (NOT_DETECTED if share.high < LEAKAGE_MARGIN else CANNOT_TELL), text


def _harm(estimates: Estimates) -> tuple[str, str]:
    if ("adversarial", "harm") not in estimates:
        return CANNOT_TELL, "Harm: not run."
    harm, excess = estimates["adversarial", "harm"], estimates["adversarial", "donor_excess"]
    text = (
        f"Harm: another animal's background costs {_span(harm, '.1f', 100)} points more than the animal's own; the "
        f"margin is {100 * HARM_MARGIN:.0f}. The donor is named in {estimates['adversarial', 'donor_named'].value:.1%} "
        f"of mixes, {_span(excess, '.1f', 100)} points above chance."
    )
    if harm.value > HARM_MARGIN and harm.low > 0 and excess.low > 0:
        return CONFOUNDED, text
    return (NOT_DETECTED if harm.high < HARM_MARGIN else CANNOT_TELL), text
