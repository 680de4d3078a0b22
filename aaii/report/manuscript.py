"""Methods and results as paragraphs for a manuscript. They say only what this evaluation did and found."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from aaii import __version__
from aaii.evaluation import checks
from aaii.evaluation.checks import Status, as_auc, as_percent, as_share_of_lead
from aaii.evaluation.intervals import Estimates
from aaii.evaluation.judgement import Judgement
from aaii.evaluation.probes import Design
from aaii.evaluation.transfer import POOL_SIZES
from aaii.evaluation.transplant import STRONGEST_FILTER_DB
from aaii.evaluation.trials import Outcome
from aaii.evaluation.verdict import CANNOT_TELL, CHANNEL_MARGIN, CONFOUNDED, COULD_BE_PLACE, NOT_DETECTED, Verdict
from aaii.statistics.models import Fit
from aaii.words import counted, fixed, listed, percent

_PROBES = {
    "background": "Following Stowell and others (2019), we classified background-only clips from each animal's "
    "recordings, which should score at chance.",
    "adversarial": "We mixed each test call with a test background of another animal (Stowell and others 2019).",
    "own_background": "As a control for added noise, we also mixed calls with backgrounds of their own animal.",
    "adversarial_repeats": "To measure the difference between the two more closely, we drew the backgrounds "
    "{rounds} times.",
    "own_noise": "We classified steady noise synthesised from each test clip's own noise floor; this holds no "
    "neighbours or other passing sounds.",
    "transplant": "To test for what the place does to a call, we estimated each animal's spectral colour, echo and "
    "loudness from its training calls, and gave each test call those of another animal, within "
    f"{STRONGEST_FILTER_DB:g} dB (the transplant).",
    "other_site": "Calls from sites at which their animal was not trained were also scored apart.",
    "channel_colour": "To test sensitivity, each call was passed through a random filter (SD 6 dB), "
    "given 0.1 to 0.8 s of reverberation, or made 6 to 20 dB fainter; a loss of more than "
    f"{100 * CHANNEL_MARGIN:.0f} percentage points was flagged.",
    "site_signature": "We trained and tested on backgrounds alone, to measure how much the sites give away.",
    "shuffled_split": "We repeated the analysis on a random split of the clips, to measure how far that would inflate "
    "the score.",
    "signature": "To locate the evidence, we covered parts of one clear test call of each animal with its own steady "
    "noise, and measured how far the right name fell among all the names.",
    "call_alone": "We also covered every test call, and everything but the call; the evidence outside the call was "
    "the larger of the share of the lead over chance kept in the first case and that lost in the second.",
}
_CONCLUSIONS = {
    CONFOUNDED: "We therefore regard this score as confounded with the recording place.",
    COULD_BE_PLACE: "We therefore cannot exclude that this score reflects the place and not the voice.",
    NOT_DETECTED: "We therefore detected no confound with the recording place.",
    CANNOT_TELL: "These data therefore neither show nor exclude a confound with the recording place.",
}
_CHANNELS = {
    "channel_colour": "for filtered calls",
    "channel_reverberation": "with added reverberation",
    "channel_level": "for fainter calls",
}
_SUBSETS = {
    "other_date": "on dates that the animal was not trained on",
    "other_recorder": "on recorders that it was not trained on",
    "same_call_type": "for call types that it was trained on",
    "other_call_type": "for call types that it was not trained on",
}


def sample_sizes(design: Design) -> str:
    """The numbers of animals and calls, as the end of a sentence."""
    trained, tested = design.training.training.foreground, design.tests["foreground"]
    text = (
        f"{counted(trained.table.individual.nunique(), 'animal')}, with {counted(len(trained), 'training call')} and "
        f"{counted(len(tested), 'test call')}"
    )
    if (tested.table.encounter != "").all() and tested.table.encounter.nunique() < len(tested):
        text += f" from {counted(tested.table.encounter.nunique(), 'encounter')}"
    return f"{text}."


def methods(
    judged: Judgement, design: Design, outcomes: Sequence[Outcome], fits: Sequence[Fit], notes: Sequence[str], seed: int
) -> list[str]:
    """Paragraphs on the data and recipes, on the probes and their margins, and on the statistics."""
    ran = {test for test, _ in next(iter(judged.estimates.values()))}
    rounds = 1 + len(design.tests.get("adversarial_repeats", ())) // len(design.tests["foreground"])
    probes = [sentence.format(rounds=rounds) for test, sentence in _PROBES.items() if test in ran]
    paragraphs = [_data(design, outcomes, notes, seed), probes, _margins(ran), _statistics(ran, outcomes, fits)]
    return [text for sentences in paragraphs if (text := " ".join(sentences))]


def _data(design: Design, outcomes: Sequence[Outcome], notes: Sequence[str], seed: int) -> Iterator[str]:
    if design.training.synthetic:
        yield "All recordings were synthetic."
    yield f"We used aaii {__version__} (seed {seed}) to evaluate the identification of {sample_sizes(design)}"
    yield from (note for note in notes if note.startswith(("No split", "Data:")))
    yield from (f"Recipe {outcome.recipe}: {outcome.description}" for outcome in outcomes)
    if any("k-means" in outcome.description for outcome in outcomes):
        yield "Feature learning followed Stowell and Plumbley (2014)."
    if any(outcome.ours for outcome in outcomes):
        yield "Features, mixes and settings came from the training clips alone."


def _margins(ran: Collection[str]) -> Iterator[str]:
    signs = []
    if silent := [words for test, words in (("background", "backgrounds"), ("own_noise", "noise")) if test in ran]:
        signs.append(
            f"{listed(silent, 'or')} alone reached more than {checks.LEAKAGE_MARGIN:.0%} of the calls' AUC above chance"
        )
    if "adversarial" in ran and "own_background" in ran:
        signs.append(
            f"another animal's background cost more than {100 * checks.HARM_MARGIN:.0f} percentage points of accuracy "
            "beyond the animal's own and drew calls to that animal's name"
        )
    if "other_site" in ran:
        signs.append(
            f"more than {checks.LEAD_MARGIN:.0%} of the accuracy above chance was lost at other sites, or more than "
            f"{checks.LEAKAGE_MARGIN:.0%} of it went to the site's resident"
        )
    if signs:
        yield f"We called a recipe confounded if {', or if '.join(signs)}, with a 95% interval that excluded no effect."
    if "transplant" in ran:
        yield (
            f"We held that a score could be the place if the transplant removed more than {checks.MOST:.0%} of the "
            f"accuracy above chance, or more than {checks.LEAD_MARGIN:.0%} with an interval reaching past "
            f"{checks.NEARLY_ALL:.0%}."
        )
    if {"background", "adversarial", "own_background", "transplant"} <= set(ran):
        yield (
            "A recipe passed only if the upper 95% bounds for backgrounds alone and for mixing were within their "
            f"margins, and the transplant removed at most {checks.LEAD_MARGIN:.0%}, with an upper bound under "
            f"{checks.MOST:.0%}. At least {checks.WITH_BACKGROUNDS:.0%} of the tested animals had to have backgrounds."
        )
    if "other_site" in ran:
        yield (
            "If at least half of the animals were tested at other sites, and there beat chance and lost at most "
            f"{checks.LEAD_MARGIN:.0%} (upper bound under {checks.MOST:.0%}), that overruled the transplant "
            "and stood in for backgrounds that were lacking, unless the animals kept their own recorders."
        )


def _statistics(ran: Collection[str], outcomes: Sequence[Outcome], fits: Sequence[Fit]) -> Iterator[str]:
    yield (
        "Accuracy is balanced: the mean over animals of the share of calls named right. AUC is the mean "
        "one-against-rest AUC. Brackets hold 95% intervals from a jackknife over animals."
    )
    if len(outcomes) > 1:
        yield "Recipes were compared by a paired bootstrap over animals."
    if "pooled_3" in ran:
        yield "Calls of one animal and day, from different encounters, were pooled by their mean log probability."
    if "strangers" in ran:
        yield "Animals without training calls were tested as strangers, against a threshold set on the training clips."
    for fit in fits:
        yield f"Whether each clip was named right was modelled by recipe and test, using {fit.model}."


def results(judged: Judgement, comparisons: pd.DataFrame) -> list[str]:
    """A paragraph for each recipe, the best first."""
    paragraphs = [
        " ".join(_results(recipe, judged.estimates[recipe], judged.verdicts[recipe])) for recipe in judged.ranking
    ]
    rows = comparisons[comparisons.metric == "balanced_accuracy"]
    if differences := [difference(row, "accuracy", 100, 1, " percentage points") for row in rows.itertuples()]:
        paragraphs.append(" ".join(differences))
    return paragraphs


def difference(row: pd.Series, metric: str, scale: float, places: int, unit: str = "") -> str:
    """A row of comparisons.csv as a sentence, with the better recipe first."""
    better, worse, sign = (row.recipe, row.against, scale) if row.value >= 0 else (row.against, row.recipe, -scale)
    low, high = (fixed(bound, places) for bound in sorted([sign * row.ci_low, sign * row.ci_high]))
    interval = f" ({low} to {high})" if np.isfinite(row.ci_low) else ""
    if round(scale * row.value, places) == 0:
        return f"The {metric} of {better} and that of {worse} differed by {fixed(0, places)}{unit}{interval}."
    return f"The {metric} of {better} exceeded that of {worse} by {fixed(sign * row.value, places)}{unit}{interval}."


def _results(recipe: str, own: Estimates, verdict: Verdict) -> Iterator[str]:
    def accuracy(test: str) -> str:
        return as_percent(own[test, "balanced_accuracy"])

    def ran(test: str) -> bool:
        return (test, "balanced_accuracy") in own

    yield (
        f"Recipe {recipe} named {accuracy('foreground')} of test calls correctly, where chance was "
        f"{percent(own['foreground', 'chance'].value)}; its AUC was {as_auc(own['foreground', 'auc'])}."
    )
    subsets = {
        test: words
        for test, words in _SUBSETS.items()
        if ran(test) and own[test, "clips"] != own["foreground", "clips"]
    }
    if subsets:
        yield f"Accuracy was {listed([f'{accuracy(test)} {words}' for test, words in subsets.items()])}."
    if sizes := [size for size in POOL_SIZES[1:] if ran(f"pooled_{size}")]:
        pools = [f"{accuracy(f'pooled_{size}')} for {size} calls" for size in sizes]
        yield f"Pooling within a day, on the days with enough calls, gave {listed(pools)}."
    for test, heard in (("background", "Backgrounds alone"), ("own_noise", "The clips' own noise")):
        if ran(test):
            share = own.get((test, "leakage"))
            of_lead = f", which is {as_share_of_lead(share)} of the calls' lead over chance" if share else ""
            yield f"{heard} gave an AUC of {as_auc(own[test, 'auc'])}{of_lead}."
    if ran("adversarial"):
        control = f", and {accuracy('own_background')} over the animal's own" if ran("own_background") else ""
        yield f"Accuracy was {accuracy('adversarial')} over another animal's background{control}."
    if harm := own.get(("adversarial", "harm")):
        yield f"Over all such mixes, the loss due to another animal's background was {checks.as_points(harm)}."
    if ran("transplant"):
        lost = own.get(("transplant", "lead_lost"))
        loss = f", which lost {as_share_of_lead(lost)} of the lead over chance" if lost else ""
        yield f"After the transplant, accuracy was {accuracy('transplant')}{loss}."
    if verdict.checks.away.status is not Status.NOT_RUN:
        yield f"At sites where the animal was not trained, it was {accuracy('other_site')}."
    yield _CONCLUSIONS[verdict.outcome]
    if changed := [f"{accuracy(test)} {words}" for test, words in _CHANNELS.items() if ran(test)]:
        yield f"Accuracy was {listed(changed)}."
    if outside := own.get(("signature", "outside_share")):
        yield f"What lay outside the call accounted for {as_share_of_lead(outside)} of the lead over chance."
    if ran("site_signature"):
        yield f"Trained and tested on backgrounds, the recipe named {accuracy('site_signature')} of them."
    if ran("shuffled_split"):
        yield f"A random split would have given {accuracy('shuffled_split')}."
    if accepted := own.get(("strangers", "accepted")):
        yield (
            f"It accepted {as_percent(accepted)} of strangers' calls, and accepted and correctly named "
            f"{as_percent(own['foreground', 'accepted_and_right'])} of known animals' calls."
        )
