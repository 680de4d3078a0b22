"""Two answers about a recipe, in plain words: how well it names animals, and whether that is the voice."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from aaii.evaluation import checks
from aaii.evaluation.checks import Check, Status
from aaii.evaluation.intervals import Estimates
from aaii.evaluation.probes import EARLIER_MIX, FILLED, NO_PREDICTIONS, NOT_ASKED
from aaii.words import listed

CONFOUNDED, COULD_BE_PLACE = "confounded", "could be the place"
NOT_DETECTED, CANNOT_TELL = "no background confound detected", "cannot tell from these data"
ALARMS = (CONFOUNDED, COULD_BE_PLACE)
RELIABLE, MOSTLY_RIGHT, OFTEN_WRONG, AT_CHANCE = (
    "nearly always right", "mostly right", "often wrong", "not shown to beat chance",
)  # fmt: skip
_RELIABLE_ACCURACY, _MOSTLY_RIGHT_ACCURACY = 0.9, 0.7
# The balanced accuracy that a change of the call's colour, reverberation or level may cost.
CHANNEL_MARGIN = 0.10
_NEEDED = ("background", "adversarial", "own_background", "transplant")
_LEFT_OUT = (NOT_ASKED, NO_PREDICTIONS, EARLIER_MIX)
_CHANGES = {"colour": "filtering the call", "reverberation": "adding echo", "level": "making the call fainter"}
_RECORD_AWAY = (
    "Record at least half of the animals away from where they were trained, as when they change territory or are "
    "caught, and say where in the column 'site'. Or play the same calls from a loudspeaker at each animal's place: a "
    "recipe that tells those apart hears the place."
)


class Checks(NamedTuple):
    background: Check
    harm: Check
    own_noise: Check
    transplant: Check
    away: Check


@dataclass(frozen=True)
class Verdict:
    """What the probes say of one recipe.

    Attributes
    ----------
    outcome
        Whether it is the voice: ``confounded``, ``could be the place``, ``no background confound detected`` or
        ``cannot tell from these data``.
    reason, advice
        Why, and what to do next.
    naming
        How well it names animals, whatever it goes by.
    checks, evidence
        Each check with its status, and the same as sentences.
    channel_sensitive
        The changes to a call that cost more than ten points.
    """

    outcome: str
    reason: str
    naming: str
    advice: list[str]
    checks: Checks = field(repr=False)
    channel_sensitive: list[str] = field(default_factory=list)

    @property
    def sensitivity(self) -> str:
        """A sentence on ``channel_sensitive``, if there is any."""
        if not self.channel_sensitive:
            return ""
        changes = listed([_CHANGES[name] for name in self.channel_sensitive], "or")
        return (
            f"{changes.capitalize()} costs more than {100 * CHANNEL_MARGIN:.0f} points, so expect less on other "
            "recorders, distances or habitats."
        )

    @property
    def evidence(self) -> list[str]:
        return [*map(str, self.checks), *filter(None, [self.sensitivity])]


def judge(estimates: Estimates, not_run: Mapping[str, str]) -> Verdict:
    """Judge one recipe from its estimates. ``not_run`` says why any probe was not run."""
    found = Checks(
        checks.leakage(estimates, "background", not_run),
        checks.harm(estimates, not_run),
        checks.leakage(estimates, "own_noise", not_run),
        checks.transplant(estimates, not_run),
        checks.away_from_home(estimates, not_run),
    )
    if found.away.status is Status.CLEAR and found.transplant.status in (Status.ALARM, Status.UNDECIDED):
        text = f"{found.transplant.text} The calls from other sites show that these travel with the animal."
        found = found._replace(transplant=replace(found.transplant, status=Status.SET_ASIDE, text=text))
    naming = _naming(estimates)
    if any(check.status is Status.ALARM for check in (found.background, found.harm, found.own_noise, found.away)):
        outcome, (reason, advice) = CONFOUNDED, _confounded(found, not_run)
    elif found.transplant.status is Status.ALARM:
        outcome, advice = COULD_BE_PLACE, [_RECORD_AWAY]
        reason = (
            "The names rest largely on the calls' colour (which frequencies are strong), echo or loudness. A place can "
            "give a call those, and so can the animal itself: these recordings cannot say which."
        )
    elif naming != AT_CHANCE and _passes(found, not_run):
        outcome, (reason, advice) = NOT_DETECTED, _passed(found)
    else:
        outcome, (reason, advice) = CANNOT_TELL, _undecided(found, naming, not_run)
    sensitive = [
        name
        for name in _CHANGES
        if (drop := estimates.get((f"channel_{name}", "accuracy_drop")))
        and drop.value > CHANNEL_MARGIN
        and drop.low > 0
    ]
    return Verdict(outcome, reason, naming, advice, found, sensitive)


def _naming(estimates: Estimates) -> str:
    accuracy = estimates["foreground", "balanced_accuracy"].value
    if not checks.beats_chance(estimates):
        return AT_CHANCE
    if accuracy >= _RELIABLE_ACCURACY:
        return RELIABLE
    return MOSTLY_RIGHT if accuracy >= _MOSTLY_RIGHT_ACCURACY else OFTEN_WRONG


def _passes(found: Checks, not_run: Mapping[str, str]) -> bool:
    """A clip's own noise can raise an alarm but not stand in for backgrounds, since it holds no neighbours.

    Calls from other sites can stand in for backgrounds that the study lacks, since they leave the place behind.
    """
    if any(not_run.get(probe) in _LEFT_OUT for probe in _NEEDED):
        return False
    if found.away.status is Status.CLEAR:
        return all(check.status in (Status.CLEAR, Status.NOT_RUN) for check in (found.background, found.harm))
    if found.away.status is Status.UNDECIDED:
        return False
    return all(check.status is Status.CLEAR for check in (found.background, found.harm, found.transplant))


def _confounded(found: Checks, not_run: Mapping[str, str]) -> tuple[str, list[str]]:
    signs = {
        "names the animals when they are silent": found.background,
        "follows the background that a call is mixed with": found.harm,
        "names the animals from the noise under their calls": found.own_noise,
        "loses them, or names the resident, at other sites": found.away,
    }
    reason = f"It {listed([sign for sign, check in signs.items() if check.status is Status.ALARM])}."
    advice = ["Do not report this score as recognition by voice."]
    if found.away.status is Status.ALARM:
        advice.append("Quote the accuracy at other sites, and train each animal on calls from more than one place.")
    elif not_run.get("background", NOT_ASKED) in _LEFT_OUT:
        advice.append("Compare other recipes, or train each animal on calls from more than one place.")
    else:
        advice.append("Add backgrounds from each animal's recordings, which lets training learn to ignore them.")
    return reason, advice


def _passed(found: Checks) -> tuple[str, list[str]]:
    if found.away.status is Status.CLEAR:
        return "The animals keep their names at sites where they were not trained.", [
            "Report the score beside the accuracy at other sites."
        ]
    return "The names do not come from the backgrounds, and survive another animal's colour, echo and loudness.", [
        "Report the score with these checks. They imitate another place; only calls recorded at one would prove it."
    ]


def _undecided(found: Checks, naming: str, not_run: Mapping[str, str]) -> tuple[str, list[str]]:
    if naming == AT_CHANCE:
        return "There is no clear lead over chance to explain.", [
            "Try another recipe, more animals, or more training calls of each."
        ]
    reasons, advice = [], []
    needed = [probe for probe in _NEEDED if probe in not_run]
    if omitted := [probe for probe in needed if not_run[probe] in _LEFT_OUT]:
        reasons.append("Some probes were left out.")
        again = "Run `aaii mix` again, and include" if EARLIER_MIX in not_run.values() else "Include"
        advice.append(f"{again} {listed(omitted)}.")
    if set(needed) - set(omitted):
        reasons.append(
            "Without backgrounds, it is not known whether the recipe goes by neighbours or other passing sounds."
        )
        advice.append("Add backgrounds: given the whole recordings, `aaii prepare` finds them.")
        if not_run.get("own_noise") == FILLED:
            advice.append("Failing that, cut the clips with some quiet on either side.")
    if unsure := [f"“{check.title.lower()}”" for check in found if check.status is Status.UNDECIDED]:
        reasons.append(f"The evidence from {listed(unsure)} could go either way.")
        lacking = "" if found.background.status is not Status.UNDECIDED else ", each with backgrounds,"
        advice.append(f"More animals and more encounters{lacking} would narrow the intervals.")
    if found.transplant.status is Status.UNDECIDED:
        advice.append("Calls recorded away from each animal's usual place would settle it.")
    return " ".join(["No check raised an alarm, but the place is not ruled out.", *reasons]), advice
