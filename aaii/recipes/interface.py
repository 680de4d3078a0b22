"""What every recipe offers, so that each probe and command is written once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from aaii.audio.read import Channels
from aaii.audio.sounds import Sound
from aaii.data.clips import Clips
from aaii.errors import InputError
from aaii.recipes.folds import FOLDS, animal_folds, folds
from aaii.recipes.gate import FEWEST_ANIMALS, Gate

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Prediction:
    """A recipe's answers for some sounds, a row each.

    Attributes
    ----------
    probabilities
        (sounds, animals), summing to one over the known animals.
    scores
        (sounds, animals): the evidence for each animal, comparable between sounds and low for all if it is a stranger.
    detection
        How much each sound is like a call at all, from 0 to 1, if the recipe can tell.
    embeddings
        (sounds, dimensions), if the recipe has them.
    """

    probabilities: np.ndarray
    scores: np.ndarray
    detection: np.ndarray | None = None
    embeddings: np.ndarray | None = None

    @property
    def score(self) -> np.ndarray:
        """The evidence for each sound's likeliest animal."""
        return self.scores[np.arange(len(self.scores)), self.probabilities.argmax(axis=1)]

    def __getitem__(self, which: Any) -> "Prediction":
        parts = [getattr(self, field.name) for field in fields(self)]
        return Prediction(*[None if part is None else part[which] for part in parts])  # type: ignore[arg-type]

    @classmethod
    def joined(cls, blocks: Sequence["Prediction"]) -> "Prediction":
        columns = [[getattr(block, field.name) for block in blocks] for field in fields(cls)]
        return cls(*[None if parts[0] is None else np.concatenate(parts) for parts in columns])  # type: ignore[arg-type]


@dataclass(frozen=True)
class Call:
    """A call found in a stretch of recording. Times are from the stretch's start, and ``channel`` counts from 1.

    ``prediction`` has one row. ``decision`` is set only by a recipe that has its own rule in place of a gate.
    """

    start: float
    end: float
    channel: int
    prediction: Prediction
    decision: str = ""


class Recipe(ABC):
    """Features, augmentation and a classifier. Constructors only store; :meth:`fit` sets ``classes_``."""

    name: str
    seed: int
    classes_: np.ndarray

    @abstractmethod
    def fit(self, clips: Clips) -> Self:
        """Learn from ``train`` rows of both kinds. Any ``validation`` rows may only steer the training."""

    @abstractmethod
    def predict(self, sounds: Sequence[Sound]) -> Prediction:
        """Name the caller of each sound. Each answer depends on that sound alone."""

    @abstractmethod
    def describe(self) -> str:
        """What the fitted recipe did, in a sentence or two for a manuscript."""

    @property
    def calibrated(self) -> bool:
        """Whether the probabilities were calibrated on held-out training clips."""
        return False

    def gate(self, clips: Clips) -> Gate:
        """Learn what strangers score, by training again on ``clips`` without some of the animals."""
        calls, classes, labels = training_calls(clips)
        if len(classes) < FEWEST_ANIMALS:
            return Gate()
        fold, strangers, residents = folds(calls.table), [], []
        for number, absent in enumerate(animal_folds(len(classes), FOLDS)):
            foreign = np.isin(labels, absent)
            backgrounds = clips.training.background
            other = copy(self).fit(
                calls[~foreign & (fold != number)] + backgrounds[~np.isin(backgrounds.names, classes[absent])]
            )
            held = foreign | (fold == number)
            scores = other.predict(calls[held].sounds).score
            strangers += [scores[labels[held] == animal] for animal in absent]
            residents.append(scores[~foreign[held]])
        return Gate.of(strangers, np.concatenate(residents))

    def scan_margin(self) -> float:
        """The seconds that :meth:`find` needs on either side of a stretch. Raises if the recipe cannot find calls."""
        raise InputError(
            f"A {self.name} model cannot find calls in long recordings. Train a robust or a Rookognise model."
        )

    def find(self, audio: Channels, rate: int, threshold: float | None) -> list[Call]:
        """The calls in a stretch of recording, each once however many channels it is on."""
        raise NotImplementedError

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """What the model file keeps: settings that JSON can hold, and arrays."""
        raise InputError(f"The recipe '{self.name}' cannot be saved as a model file.")

    def restore(self, settings: Mapping[str, Any], arrays: Arrays) -> None:
        """Take back what :meth:`state` gave."""
        raise InputError(f"The recipe '{self.name}' cannot be read from a model file.")


def training_calls(clips: Clips) -> tuple[Clips, np.ndarray, np.ndarray]:
    """The calls to train on, the animals' names, and each call's position among them."""
    calls = clips.training.foreground
    classes, labels = np.unique(calls.names, return_inverse=True)
    if len(classes) < 2:
        found = f"only {classes[0]}" if len(classes) else "none"
        raise InputError(f"Telling animals apart needs training calls of at least two, and there is {found}.")
    return calls, classes, labels


def softmax(logits: np.ndarray) -> np.ndarray:
    """Probabilities from each row of logits."""
    raised = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)


def to_arrays(prefix: str, record: Any) -> dict[str, np.ndarray]:
    """The fields of a dataclass of arrays, named for the model file."""
    return {f"{prefix}.{field.name}": np.asarray(getattr(record, field.name)) for field in fields(record)}


def from_arrays(prefix: str, kind: Any, arrays: Arrays) -> Any:
    """The dataclass that :func:`to_arrays` took apart."""
    return kind(*(arrays[f"{prefix}.{field.name}"] for field in fields(kind)))
