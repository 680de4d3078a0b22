"""Stowell and others' eight recipes: mel or learnt features, with or without mixing and a background class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np

from aaii.audio.sounds import Sound
from aaii.data.clips import Clips
from aaii.features.paper import Projection, summaries
from aaii.recipes.forest import Forest
from aaii.recipes.interface import Arrays, Prediction, Recipe, from_arrays, to_arrays, training_calls
from aaii.recipes.mixing import stratified

# With more animals than this a call is mixed with a sample of the others, so cost does not grow with their square.
MOST_MIXES = 20


@dataclass(frozen=True)
class Configuration:
    learnt: bool
    mixing: bool
    background_class: bool

    @property
    def name(self) -> str:
        return f"paper-{'learnt' if self.learnt else 'mel'}{'-aug' * self.mixing}{'-exbg' * self.background_class}"


GRID = [Configuration(*switches) for switches in product([False, True], repeat=3)]
CONFIGURATIONS = {"paper-basic": Configuration(False, False, False), "paper-improved": Configuration(True, True, False)}
CONFIGURATIONS |= {configuration.name: configuration for configuration in GRID}


@dataclass
class FeatureStore:
    """Projections and summaries that several recipes of one evaluation share, keyed by the sounds that gave them."""

    projections: dict[tuple, Projection] = field(default_factory=dict)
    rows: dict[tuple, np.ndarray] = field(default_factory=dict)


@dataclass
class PaperRecipe(Recipe):
    """A random forest over the paper's features. ``name`` selects one of ``CONFIGURATIONS``."""

    name: str = "paper-improved"
    seed: int = 0
    with_sox: bool = False
    store: FeatureStore | None = None

    @property
    def configuration(self) -> Configuration:
        return CONFIGURATIONS[self.name]

    def fit(self, clips: Clips) -> Self:
        configuration = self.configuration
        calls, self.classes_, labels = training_calls(clips)
        backgrounds = clips.training.background
        self.projection_ = self._learn(calls.sounds) if configuration.learnt else None
        sounds = list(calls.sounds)
        self.mixes_ = 0
        if configuration.mixing:
            mixes = stratified(calls, backgrounds, np.random.default_rng(self.seed), MOST_MIXES)
            sounds += [replace(mix, with_sox=self.with_sox) for mix in mixes.sounds]  # type: ignore[type-var]
            labels = np.concatenate([labels, labels[mixes.table.origin.to_numpy(int)]])
            self.mixes_ = len(mixes)
        features = self._features(sounds)
        self.background_class_ = configuration.background_class and len(backgrounds) > 0
        if self.background_class_:
            features = np.concatenate([features, self._features(backgrounds.sounds)])
            labels = np.concatenate([labels, np.full(len(backgrounds), len(self.classes_))])
        self._classify(features, labels)
        return self

    def predict(self, sounds: Sequence[Sound]) -> Prediction:
        features = self._features(sounds)
        votes = self._votes(features)
        animals = votes[:, : len(self.classes_)]
        smoothed = animals + 1e-9  # when every tree says background, no animal is likelier than another
        detection = animals.sum(axis=1) if self.background_class_ else None
        return Prediction(smoothed / smoothed.sum(axis=1, keepdims=True), animals, detection, features)

    def describe(self) -> str:
        features = "40 median-reduced mel bands"
        if self.projection_ is not None:
            features = f"500 features learnt by spherical k-means from patches of {features}"
        text = f"{self._classifier()} was trained on the mean and standard deviation over time of {features}."
        if self.mixes_:
            text += (
                f" The training calls were also mixed with other animals' training backgrounds ({self.mixes_:,} mixes)."
            )
        elif self.configuration.mixing:
            text += " No training backgrounds were available, so nothing was mixed."
        return text + " Training backgrounds formed a further class." * self.background_class_

    def state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = to_arrays("forest", self.forest_) | (
            to_arrays("projection", self.projection_) if self.projection_ else {}
        )
        return {"mixes": self.mixes_, "background_class": self.background_class_}, arrays

    def restore(self, settings: Mapping[str, Any], arrays: Arrays) -> None:
        self.mixes_, self.background_class_ = settings["mixes"], settings["background_class"]
        self.projection_ = from_arrays("projection", Projection, arrays) if self.configuration.learnt else None
        self.forest_ = from_arrays("forest", Forest, arrays)
        self.forest_.check()

    def _classifier(self) -> str:
        return "A random forest of 200 entropy trees"

    def _classify(self, features: np.ndarray, labels: np.ndarray) -> None:
        self.forest_ = Forest.grow(features, labels, self.seed)

    def _votes(self, features: np.ndarray) -> np.ndarray:
        return self.forest_.votes(features, len(self.classes_) + self.background_class_)

    def _learn(self, sounds: Sequence[Sound]) -> Projection:
        known = self.store.projections if self.store else {}
        if (key := (self.seed, *sounds)) not in known:
            known[key] = Projection.learn(sounds, self.seed)
        return known[key]

    def _features(self, sounds: Sequence[Sound]) -> np.ndarray:
        known = self.store.rows if self.store else {}
        if (key := (id(self.projection_), *sounds)) not in known:
            known[key] = summaries(sounds, self.projection_)
        return known[key]
