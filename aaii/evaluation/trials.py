"""Train recipes on a design, and gather their answers on each of its tests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aaii.audio.sounds import Sound, Waveform
from aaii.data.clips import Clips, encounters
from aaii.evaluation.frames import FrameResults, score_frames
from aaii.evaluation.metrics import Answers
from aaii.evaluation.probes import Design
from aaii.evaluation.resynthesis import Resynthesised
from aaii.parallel import each
from aaii.progress import log
from aaii.recipes.frames import FrameRecipe
from aaii.recipes.gate import Gate
from aaii.recipes.interface import Prediction, Recipe

_SAMPLES_AT_ONCE = 20_000_000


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


def run(makers: Sequence[Callable[[], Recipe]], design: Design) -> list[Outcome]:
    """Train each recipe on the design's training rows, and put it through every probe."""
    recipes = [make() for make in makers]
    for recipe in recipes:
        log.info("%s: training", recipe.name)
        recipe.fit(design.training)
    rebuilt = {name: clips for name, clips in design.tests.items() if isinstance(clips.sounds[0], Resynthesised)}
    return [
        _outcome(make, recipe, design, predictions)
        for make, recipe, predictions in zip(makers, recipes, _predict_together(recipes, rebuilt), strict=True)
    ]


def _outcome(make: Callable[[], Recipe], recipe: Recipe, design: Design, known: Mapping[str, Prediction]) -> Outcome:
    log.info("%s: testing", recipe.name)
    trials = {
        name: Trial(clips.table, recipe.classes_, known[name] if name in known else recipe.predict(clips.sounds))
        for name, clips in design.tests.items()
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


def _predict_together(recipes: Sequence[Recipe], tests: Mapping[str, Clips]) -> list[dict[str, Prediction]]:
    """Each recipe's answers on resynthesised sounds, which cost more to make than to classify.

    So they are made call by call, a block at a time, and every recipe hears a block before the next is made. A lone
    recipe makes them as it goes.
    """
    if not tests:
        return [{} for _ in recipes]
    sets = list(tests.values())
    clips = sum(sets[1:], sets[0])
    blocks: list[list[Prediction]] = [[] for _ in recipes]
    order = []
    log.info("Testing on changed calls")
    for calls in _blocks_of_calls(clips.table):
        by_call = [[clips.sounds[at] for at in rows] for rows in calls]
        sounds = [sound for own in (each(_made, by_call) if len(recipes) > 1 else by_call) for sound in own]
        for recipe, predictions in zip(recipes, blocks, strict=True):
            predictions.append(replace(recipe.predict(sounds), embeddings=None))
        order += calls
    ends = np.cumsum([len(own) for own in sets])
    positions = dict(zip(tests, np.split(np.argsort(np.concatenate(order)), ends[:-1]), strict=True))
    return [{name: whole[rows] for name, rows in positions.items()} for whole in map(Prediction.joined, blocks)]


def _blocks_of_calls(table: pd.DataFrame) -> Iterator[list[np.ndarray]]:
    """For a block of calls at a time, the rows that were made from each."""
    samples = (table.seconds * table.rate * table.get("channels", 1)).to_numpy()
    block, size = [], 0.0
    for _, rows in sorted(table.groupby("origin").indices.items()):
        block.append(rows)
        size += samples[rows].sum()
        if size >= _SAMPLES_AT_ONCE:
            yield block
            block, size = [], 0.0
    if block:
        yield block


def _made(sounds: Sequence[Sound]) -> list[Sound]:
    return [Waveform(sound.channels(sound.rate), sound.rate) for sound in sounds]
