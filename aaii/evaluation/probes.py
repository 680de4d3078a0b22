"""The probes: which clips each one tests."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aaii.audio.channel import EFFECTS
from aaii.data.clips import Clips
from aaii.data.manifest import withholding
from aaii.errors import InputError, some
from aaii.evaluation.covering import CallAlone, CallCovered, OwnNoise, shared_band
from aaii.evaluation.resynthesis import AlteredCall, Separator
from aaii.evaluation.signature import covered_in_turn
from aaii.evaluation.transplant import transplanted
from aaii.features.band import measure_band
from aaii.recipes.mixing import adversarial_donors, own_donors

# Each probe, and the test that shows that it ran. A probe's place here seeds it, so new ones go at the end.
TEST_OF = {
    "background": "background", "adversarial": "adversarial", "own_background": "own_background",
    "site_signature": "site_signature", "shuffled_split": "shuffled_split", "channel": "channel_colour",
    "transfer": "foreground", "transplant": "transplant", "own_noise": "own_noise", "signature": "signature",
}  # fmt: skip
PROBES = tuple(TEST_OF)
NOT_ASKED, NO_PREDICTIONS = "not asked for", "there are no predictions for its clips"
EARLIER_MIX = "an earlier version of `aaii mix` wrote these clips"
FILLED = "the calls fill their clips, so a clip's noise floor is the call itself"
# Harm is a small difference between two noisy scores. A small test is therefore mixed again with other backgrounds, to
# make up to this many mixes of each kind.
_MIXES_FOR_HARM, _MOST_ROUNDS = 1_600, 8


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
        not_run={probe: NOT_ASKED for probe in PROBES if probe not in probes},
    )
    if untested := sorted(set(known) - set(tested)):
        design.notes.append(f"{some(untested)}: no test calls, so trained on but left out of the scores.")

    planner = _Planner(design, probes, seed, with_sox)
    planner.add_mixes(backgrounds)
    planner.add_changed_calls()
    planner.add_retrainings(test[familiar])
    described = (
        calls.table[["date", "recorder", "site", "call_type"]].ne("").any().any()
        or calls.table.distance_m.notna().any()
    )
    planner.wanted("transfer", bool(described), "no date, recorder, site, distance or call type is given")
    if len(strangers):
        planner.add_strangers(strangers, backgrounds)
    return design


@dataclass(frozen=True)
class _Planner:
    """Adds the probes' tests to a design that has its foreground test."""

    design: Design
    probes: Collection[str]
    seed: int
    with_sox: bool

    def rng(self, probe: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, PROBES.index(probe)])

    def wanted(self, probe: str, possible: bool = True, reason: str = "") -> bool:
        """Whether to run a probe. If it was asked for but is not ``possible``, the design is given the ``reason``."""
        if probe in self.probes and not possible:
            self.design.not_run[probe] = reason
        return probe in self.probes and possible

    def add_mixes(self, backgrounds: Clips) -> None:
        tests, calls = self.design.tests, self.design.tests["foreground"]
        enough = len(np.unique(backgrounds.names)) > 1, "fewer than two trained animals have test backgrounds"
        if self.wanted("background", *enough):
            tests["background"] = backgrounds
        for_harm = "adversarial" in self.probes and "own_background" in self.probes
        rounds = min(_MIXES_FOR_HARM // len(calls), _MOST_ROUNDS) if for_harm else 1
        for probe, choose in (("adversarial", adversarial_donors), ("own_background", own_donors)):
            if not self.wanted(probe, *enough):
                continue
            rng = self.rng(probe)
            donors = choose(calls, backgrounds, rng)
            if self.wanted(probe, donors.max() >= 0, "no tested animal has a test background"):
                tests[probe] = calls[donors >= 0].mixed_with(backgrounds[donors[donors >= 0]], self.with_sox)
                if rounds > 1:
                    again = calls[np.flatnonzero(donors >= 0).repeat(rounds - 1)]
                    others = backgrounds[choose(again, backgrounds, rng)]
                    tests[f"{probe}_repeats"] = again.mixed_with(others, self.with_sox)

    def add_changed_calls(self) -> None:
        """The probes that take a call apart from its noise. All that they measure comes from training clips."""
        if not {"transplant", "own_noise", "channel", "signature"} & set(self.probes):
            return
        tests, calls, training = self.design.tests, self.design.tests["foreground"], self.design.training.training
        band = measure_band(training.foreground.sounds, training.background.sounds, self.seed)
        separate = Separator(band)
        if self.wanted("transplant"):
            tests["transplant"] = transplanted(calls, training.foreground, separate, self.rng("transplant"))
        if self.wanted("own_noise", not band.tight, FILLED):
            tests["own_noise"] = Clips(calls.table, [OwnNoise(sound, separate) for sound in calls.sounds])
        if self.wanted("channel"):
            seeded = list(zip(calls.sounds, self.rng("channel").integers(2**63, size=len(calls)), strict=True))
            for name, effect in EFFECTS.items():
                sounds = [AlteredCall(sound, separate, effect, int(seed)) for sound, seed in seeded]
                tests[f"channel_{name}"] = Clips(calls.table, sounds)
        if self.wanted("signature"):
            rng = self.rng("signature")
            hertz = shared_band(training.foreground, band, rng)
            if not band.tight:
                for name, kind in (("call_alone", CallAlone), ("call_covered", CallCovered)):
                    tests[name] = Clips(calls.table, [kind(sound, separate, hertz) for sound in calls.sounds])
            tests["signature"] = covered_in_turn(calls, separate, hertz, rng)

    def add_retrainings(self, test: Clips) -> None:
        training, backgrounds = self.design.training, test.background
        sites = training.training.background
        sites = sites[np.isin(sites.names, backgrounds.names)]
        enough = len(np.unique(sites.names)) > 1, "fewer than two animals have backgrounds on both sides"
        if self.wanted("site_signature", *enough):
            self.design.retrainings["site_signature"] = (
                sites.assign(kind="foreground", complete=""),
                backgrounds[np.isin(backgrounds.names, sites.names)],
            )
        if self.wanted("shuffled_split"):
            self.design.retrainings["shuffled_split"] = _shuffled(training + test, self.rng("shuffled_split"))

    def add_strangers(self, strangers: Clips, backgrounds: Clips) -> None:
        design = self.design
        design.notes.append(f"{some(list(np.unique(strangers.names)))}: no training calls, so tested as strangers.")
        design.tests["strangers"] = strangers
        if "adversarial" in design.tests:
            # The newcomer in a known animal's territory: a stranger's call over that animal's background.
            donors = adversarial_donors(strangers.assign(site=""), backgrounds, self.rng("adversarial"))
            design.tests["newcomers"] = strangers.mixed_with(backgrounds[donors], self.with_sox)


def _shuffled(clips: Clips, rng: np.random.Generator) -> tuple[Clips, Clips]:
    """The same numbers of training and test clips for each animal, drawn at random."""
    split = clips.table.split.to_numpy(str).copy()
    for _, rows in sorted(clips.table.groupby(["individual", "kind", "caller"]).indices.items()):
        split[rows] = rng.permutation(split[rows])
    clips = clips.assign(split=split, complete="")
    return clips[split != "test"], clips[split == "test"].foreground
