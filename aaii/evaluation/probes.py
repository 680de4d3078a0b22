"""The probes: which clips each one tests, and running a recipe through them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aaii.audio.channel import EFFECTS
from aaii.data.clips import Clips, encounters
from aaii.data.manifest import withholding
from aaii.errors import InputError, some
from aaii.evaluation.frames import FrameResults, score_frames
from aaii.evaluation.metrics import Answers
from aaii.progress import log
from aaii.recipes.frames import FrameRecipe
from aaii.recipes.gate import Gate
from aaii.recipes.interface import Prediction, Recipe
from aaii.recipes.mixing import adversarial_donors, own_donors

PROBES = ("background", "adversarial", "own_background", "site_signature", "shuffled_split", "channel", "transfer")


@dataclass(frozen=True)
class Design:
    """What every recipe of one evaluation is trained and tested on.

    ``tests`` go to the trained recipe; ``retrainings`` are pairs of training and test clips for a fresh one. In a set
    made from the foreground test, ``origin`` gives each clip's position there.
    """

    training: Clips
    tests: dict[str, Clips]
    retrainings: dict[str, tuple[Clips, Clips]] = field(default_factory=dict)
    not_run: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    test_rows: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class Trial:
    """One recipe's answers on one test set."""

    table: pd.DataFrame
    classes: np.ndarray
    prediction: Prediction

    @property
    def probabilities(self) -> np.ndarray:
        """In the precision of predictions.csv, so that the file gives the same ties and the same metrics."""
        return self.prediction.probabilities.astype(np.float32)

    @property
    def answers(self) -> Answers:
        truth = pd.Index(self.classes).get_indexer(self.table.individual)
        return Answers(self.probabilities, truth, encounters(self.table))

    @property
    def best_match(self) -> np.ndarray:
        return self.classes[self.probabilities.argmax(axis=1)]


@dataclass(frozen=True)
class Outcome:
    """One recipe's trials, by test."""

    recipe: str
    description: str
    trials: dict[str, Trial]
    calibrated: bool = False
    gate: Gate | None = None
    frames: FrameResults | None = None
    ours: bool = True


def plan(clips: Clips, probes: Collection[str] = PROBES, seed: int = 0, with_sox: bool = False) -> Design:
    """Build the test sets of clips that have a split. A probe that they cannot support is listed as not run."""
    if unknown := sorted(set(probes) - set(PROBES)):
        raise InputError(f"No probe is called {some(unknown)}. Choose from {', '.join(PROBES)}.")
    training, test = clips[clips.table.split != "test"], clips[clips.table.split == "test"]
    training, test = (
        Clips(withholding(own.table, other.table.file), own.sounds)
        for own, other in ((training, test), (test, training))
    )
    known = np.unique(training.training.foreground.names)
    if len(known) < 2:
        raise InputError(f"Telling animals apart needs training calls of at least two, and there are {len(known)}.")
    familiar = np.isin(test.names, known)
    calls, backgrounds, strangers = test[familiar].foreground, test[familiar].background, test[~familiar].foreground
    if len(tested := np.unique(calls.names)) < 2:
        raise InputError(
            f"An evaluation needs test calls of at least two trained animals, and there are {len(tested)}. "
            "Mark later calls as 'test' in the column 'split', or give each animal more than one encounter."
        )
    calls = calls.assign(origin=np.arange(len(calls)))
    design = Design(
        training,
        {"foreground": calls},
        test_rows=test.table,
        not_run={probe: "not asked for" for probe in PROBES if probe not in probes},
    )
    if untested := sorted(set(known) - set(tested)):
        design.notes.append(f"{some(untested)}: no test calls, so trained on but left out of the scores.")

    def rng(probe: str) -> np.random.Generator:
        return np.random.default_rng([seed, PROBES.index(probe)])

    def wanted(probe: str, possible: bool = True, reason: str = "") -> bool:
        if probe in probes and not possible:
            design.not_run[probe] = reason
        return probe in probes and possible

    enough = len(np.unique(backgrounds.names)) > 1, "fewer than two trained animals have test backgrounds"
    if wanted("background", *enough):
        design.tests["background"] = backgrounds
    for probe, choose in (("adversarial", adversarial_donors), ("own_background", own_donors)):
        if wanted(probe, *enough):
            donors = choose(calls, backgrounds, rng(probe))
            if wanted(probe, donors.max() >= 0, "no tested animal has a test background"):
                design.tests[probe] = calls[donors >= 0].mixed_with(backgrounds[donors[donors >= 0]], with_sox)
    if wanted("channel"):
        design.tests.update(
            {f"channel_{name}": calls.altered(effect, rng("channel")) for name, effect in EFFECTS.items()}
        )
    sites = training.training.background
    sites = sites[np.isin(sites.names, backgrounds.names)]
    if wanted(
        "site_signature", len(np.unique(sites.names)) > 1, "fewer than two animals have backgrounds on both sides"
    ):
        design.retrainings["site_signature"] = (
            sites.assign(kind="foreground", complete=""),
            backgrounds[np.isin(backgrounds.names, sites.names)],
        )
    if wanted("shuffled_split"):
        design.retrainings["shuffled_split"] = _shuffled(training + test[familiar], rng("shuffled_split"))
    described = (
        calls.table[["date", "recorder", "site", "call_type"]].ne("").any().any()
        or calls.table.distance_m.notna().any()
    )
    wanted("transfer", bool(described), "no date, recorder, site, distance or call type is given")
    if len(strangers):
        design.notes.append(f"{some(list(np.unique(strangers.names)))}: no training calls, so tested as strangers.")
        design.tests["strangers"] = strangers
        if "adversarial" in design.tests:
            # The newcomer in a known animal's territory: a stranger's call over that animal's background.
            donors = adversarial_donors(strangers.assign(site=""), backgrounds, rng("adversarial"))
            design.tests["newcomers"] = strangers.mixed_with(backgrounds[donors], with_sox)
    return design


def run(make: Callable[[], Recipe], design: Design) -> Outcome:
    """Train a recipe on the design's training rows, and put it through every probe."""
    recipe = make()
    log.info("%s: training", recipe.name)
    recipe.fit(design.training)
    log.info("%s: testing", recipe.name)
    trials = {
        name: Trial(clips.table, recipe.classes_, recipe.predict(clips.sounds)) for name, clips in design.tests.items()
    }
    gate = recipe.gate(design.training) if "strangers" in trials else None
    frames = (
        score_frames(recipe, design.test_rows) if isinstance(recipe, FrameRecipe) and len(design.test_rows) else None
    )
    for name, (training, test) in design.retrainings.items():
        log.info("%s: training for the %s probe", recipe.name, name.replace("_", " "))
        other = make().fit(training)
        trials[name] = Trial(test.table, other.classes_, other.predict(test.sounds))
    return Outcome(recipe.name, recipe.describe(), trials, recipe.calibrated, gate, frames)


def _shuffled(clips: Clips, rng: np.random.Generator) -> tuple[Clips, Clips]:
    """The same numbers of training and test clips for each animal, drawn at random."""
    split = clips.table.split.to_numpy(str).copy()
    for _, rows in sorted(clips.table.groupby(["individual", "kind", "caller"]).indices.items()):
        split[rows] = rng.permutation(split[rows])
    clips = clips.assign(split=split, complete="")
    return clips[split != "test"], clips[split == "test"].foreground
