"""The checks behind a verdict. Each is judged against a margin, and not by significance alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from aaii.evaluation.intervals import FEWEST_ANIMALS, Estimate, Estimates, over_trials
from aaii.evaluation.probes import NOT_ASKED
from aaii.words import counted, fixed, percent

# The share of the calls' AUC above chance that backgrounds, or a clip's own noise, may reach alone.
LEAKAGE_MARGIN = 0.25
# The balanced accuracy that another animal's background may cost, beyond what the animal's own costs.
HARM_MARGIN = 0.05
# The share of the lead over chance that a transplant, or a move to another site, may cost. It is wider than the
# margin for leakage because a voice has a colour of its own. The interval must also rule out the loss of MOST.
LEAD_MARGIN, MOST, NEARLY_ALL = 1 / 3, 0.5, 0.75
# Backgrounds clear a recipe only if this share of the tested animals have them.
WITH_BACKGROUNDS = 0.75
# Fewer encounters than this at other sites can raise an alarm, but otherwise have no say.
_FEWEST_AWAY = 10
_SIGNIFICANT = 0.05
# Three animals can take one another's names in only six ways, which can show nothing.
_FEWEST_TO_PERMUTE = 4


class Status(StrEnum):
    ALARM = "alarm"
    CLEAR = "clear"
    UNDECIDED = "undecided"
    NOT_RUN = "not run"
    SET_ASIDE = "set aside"


@dataclass(frozen=True)
class Check:
    """One question about a recipe, how it came out, and the figures in a sentence or two."""

    title: str
    status: Status
    text: str

    def __str__(self) -> str:
        return f"{self.title}: {self.text}"


def beats_chance(estimates: Estimates) -> bool:
    """By the AUC's interval or, since a few easy animals widen that, by giving the animals one another's names.

    Two or three animals allow neither, and are judged over their encounters.
    """
    if estimates["foreground", "animals"].value < _FEWEST_TO_PERMUTE:
        accuracy, encounters = (estimates["foreground", name].value for name in ("balanced_accuracy", "encounters"))
        return over_trials(accuracy, encounters).low > estimates["foreground", "chance"].value
    auc, p = estimates["foreground", "auc"], estimates.get(("foreground", "permutation_p"), Estimate(1.0))
    return bool(auc.low > 0.5 or p.value < _SIGNIFICANT)


def as_percent(estimate: Estimate) -> str:
    return _with_interval(estimate, percent)


def as_auc(estimate: Estimate) -> str:
    return _with_interval(estimate, lambda number: fixed(number, 3 if estimate.value > 0.99 else 2))


def as_points(estimate: Estimate) -> str:
    return _with_interval(estimate, lambda number: fixed(100 * number, 1), " percentage points")


def as_share_of_lead(estimate: Estimate) -> str:
    """A ratio of two noisy figures can fall below none or above all, which says no more than those words do."""
    value, low, high = np.clip(estimate, 0, 1)
    if value == 0 and np.isfinite(high):
        return f"none (at most {percent(high)})" if high else "none"
    if value == 1 and np.isfinite(low):
        return f"all (at least {percent(low)})" if low < 1 else "all"
    return as_percent(Estimate(value, low, high))


def _with_interval(estimate: Estimate, written: Callable[[float], str], unit: str = "") -> str:
    value, low, high = map(written, estimate)
    return f"{value}{unit} ({f'{low} to {high}' if np.isfinite(estimate.low) else 'too few animals for an interval'})"


def _not_run(title: str, probe: str, not_run: Mapping[str, str]) -> Check:
    return Check(title, Status.NOT_RUN, f"Not run: {not_run.get(probe, NOT_ASKED)}.")


def leakage(estimates: Estimates, test: str, not_run: Mapping[str, str]) -> Check:
    """Whether the animal is named without its call. ``test`` is ``background`` or ``own_noise``."""
    title, heard = {
        "background": ("Backgrounds alone", "With the animal silent"),
        "own_noise": ("The clips' own noise", "On the steady noise under each call"),
    }[test]
    if (test, "auc") not in estimates:
        return _not_run(title, test, not_run)
    auc = estimates[test, "auc"]
    text = f"{heard} the AUC is {as_auc(auc)}, where chance is 0.50."
    if (test, "leakage") not in estimates:  # the calls are not shown to have a lead
        named = auc.low > 0.5 and auc.value > 0.5 + LEAKAGE_MARGIN / 2
        return Check(title, Status.ALARM if named else Status.UNDECIDED, text)
    share = estimates[test, "leakage"]
    text += f" That is {as_share_of_lead(share)} of the calls' lead over chance; the margin is {LEAKAGE_MARGIN:.0%}."
    if auc.low > 0.5 and share.value > LEAKAGE_MARGIN:
        return Check(title, Status.ALARM, text)
    return _clear_if_covered(Check(title, _clear_if(share.high < LEAKAGE_MARGIN), text), estimates, test)


def _clear_if(clear: bool) -> Status:
    return Status.CLEAR if clear else Status.UNDECIDED


def _clear_if_covered(check: Check, estimates: Estimates, test: str) -> Check:
    """A few animals' backgrounds say nothing of the other animals' places."""
    tested = estimates["foreground", "animals"].value
    covered = estimates.get((test, "animals"), Estimate(tested)).value
    if covered == tested:
        return check
    status = check.status if covered >= WITH_BACKGROUNDS * tested else Status.UNDECIDED
    return Check(
        check.title, status, f"{check.text} Only {covered:.0f} of the {tested:.0f} tested animals have backgrounds."
    )


def harm(estimates: Estimates, not_run: Mapping[str, str]) -> Check:
    """Whether another animal's background draws a call to that animal's name."""
    title = "Another's background"
    if ("adversarial", "harm") not in estimates:
        return _not_run(title, "own_background" if ("adversarial", "auc") in estimates else "adversarial", not_run)
    cost, excess = estimates["adversarial", "harm"], estimates["adversarial", "donor_excess"]
    if round(cost.value, 3) > 0 or np.isnan(cost.high):
        size = as_points(cost)
    else:
        size = f"nothing, or at most {fixed(100 * max(cost.high, 0), 1)} percentage points"
    text = (
        f"Mixing calls with another animal's background, in place of their own, costs {size}; the margin is "
        f"{100 * HARM_MARGIN:.0f}. That animal is named in {percent(estimates['adversarial', 'donor_named'].value)} of "
        f"the mixes, which is {'more' if excess.low > 0 else 'not clearly more'} than chance."
    )
    if cost.value > HARM_MARGIN and cost.low > 0 and excess.low > 0:
        return Check(title, Status.ALARM, text)
    return _clear_if_covered(Check(title, _clear_if(cost.high < HARM_MARGIN), text), estimates, "background")


def _keeps_its_lead(lost: Estimate) -> bool:
    return bool(lost.value <= LEAD_MARGIN and lost.high < MOST)


def transplant(estimates: Estimates, not_run: Mapping[str, str]) -> Check:
    """Whether the name rests on the colour, echo or loudness of the calls, which a place can give them."""
    title = "The transplant"
    if ("transplant", "balanced_accuracy") not in estimates:
        return _not_run(title, "transplant", not_run)
    accuracy = estimates["transplant", "balanced_accuracy"]
    text = f"Given another animal's colour, echo and loudness, {as_percent(accuracy)} of calls are named right."
    if ("transplant", "lead_lost") not in estimates or not beats_chance(estimates):
        return Check(title, Status.UNDECIDED, text)
    lost = estimates["transplant", "lead_lost"]
    text += f" That loses {as_share_of_lead(lost)} of the lead over chance; the margin is {LEAD_MARGIN:.0%}."
    if np.isnan(lost.high):
        return Check(title, Status.UNDECIDED, text)
    if lost.value > MOST or (lost.value > LEAD_MARGIN and lost.high > NEARLY_ALL):
        return Check(title, Status.ALARM, text)
    return Check(title, _clear_if(_keeps_its_lead(lost)), text)


def away_from_home(estimates: Estimates, not_run: Mapping[str, str]) -> Check:
    """Whether animals keep their names at sites where they were not trained. Only this tests the place directly."""
    title = "Away from home"
    if ("other_site", "balanced_accuracy") not in estimates:
        if not_run.get("transfer") == NOT_ASKED:
            return _not_run(title, "transfer", not_run)
        return Check(title, Status.NOT_RUN, "No animal is known to be tested away from its training sites.")
    away, chance = estimates["other_site", "balanced_accuracy"], estimates["foreground", "chance"].value
    moved = estimates["other_site", "animals"].value
    text = f"For {counted(moved, 'animal')} tested at another site, {as_percent(away)} of calls are named right."
    enough = moved >= max(FEWEST_ANIMALS, estimates["foreground", "animals"].value / 2)
    alarm, worrying, clear = False, away.value <= chance, enough and away.low > chance
    if lost := estimates.get(("other_site", "lead_lost")):
        text += f" That loses {as_share_of_lead(lost)} of the lead at home; the margin is {LEAD_MARGIN:.0%}."
        worrying |= lost.value > LEAD_MARGIN
        alarm = lost.value > LEAD_MARGIN and lost.low > 0 and beats_chance(estimates)
        clear &= _keeps_its_lead(lost)
    if excess := estimates.get(("other_site", "resident_excess")):
        named = estimates["other_site", "resident_named"]
        text += f" In another animal's place, {as_percent(named)} are given that animal's name."
        # The lead over chance is shared between the voice and the resident.
        taken = excess.value > LEAKAGE_MARGIN * (excess.value + max(0, away.value - chance))
        worrying |= taken
        alarm |= taken and excess.low > 0
    if alarm:
        return Check(title, Status.ALARM, text)
    if estimates["other_site", "encounters"].value < _FEWEST_AWAY:
        return Check(title, Status.SET_ASIDE, f"{text} These are too few encounters to go by.")
    if worrying:
        return Check(title, Status.UNDECIDED, text)
    if estimates["other_site", "own_recorder"].value > LEAD_MARGIN:
        return Check(
            title, Status.SET_ASIDE, f"{text} But the animals kept their own recorders, which colour a call too."
        )
    if clear:
        return Check(title, Status.CLEAR, text)
    return Check(title, Status.SET_ASIDE, f"{text} That is no cause for alarm, but too little to settle it.")
