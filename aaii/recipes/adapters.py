"""Between recipes and scikit-learn's interface, in both directions."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from aaii.audio.sounds import Sound
from aaii.data.clips import Clips
from aaii.errors import InputError
from aaii.parallel import cores, each
from aaii.recipes.catalogue import Options, make
from aaii.recipes.interface import Prediction, Recipe, softmax, training_calls
from aaii.recipes.mixing import stratified
from aaii.recipes.paper import CONFIGURATIONS, MOST_MIXES, Configuration, PaperRecipe


class VoiceClassifier(ClassifierMixin, BaseEstimator):
    """Any recipe as a scikit-learn classifier over waveforms, which may differ in length.

    Examples
    --------
    >>> classifier = VoiceClassifier("robust", rate=48_000).fit(waveforms, names)  # doctest: +SKIP
    >>> classifier.predict(new_waveforms)  # doctest: +SKIP
    """

    def __init__(
        self, recipe: str = "robust", *, rate: int = 48_000, random_state: int = 0, n_jobs: int | None = None
    ) -> None:
        self.recipe = recipe
        self.rate = rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Sequence[np.ndarray],
        y: Any,
        *,
        groups: Any = None,
        backgrounds: Sequence[np.ndarray] = (),
        background_y: Any = (),
    ) -> Self:
        """``groups`` are dates or encounters for validation to keep apart; ``background_y`` says whose each
        background is.
        """
        if len(X) != len(y) or len(backgrounds) != len(background_y):
            raise InputError("Give one name for each waveform, and one for each background.")
        self.classes_, labels = np.unique(y, return_inverse=True)
        codes = {name: f"{at:06}" for at, name in enumerate(self.classes_)}
        sessions = "" if groups is None else [str(group) for group in groups]
        clips = Clips.of(X, self.rate, individual=[f"{at:06}" for at in labels], session=sessions)
        if len(backgrounds):
            clips += Clips.of(
                backgrounds,
                self.rate,
                kind="background",
                individual=[codes.get(name, f"x{name}") for name in background_y],
            )
        with cores(self.n_jobs):
            self.recipe_ = make(self.recipe, Options(self.random_state)).fit(clips)
        return self

    def predict_proba(self, X: Sequence[np.ndarray]) -> np.ndarray:
        check_is_fitted(self)
        with cores(self.n_jobs):
            return self.recipe_.predict(Clips.of(X, self.rate).sounds).probabilities

    def predict(self, X: Sequence[np.ndarray]) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _in_our_order(estimator: Any, inputs: Any, labels: np.ndarray) -> np.ndarray:
    """An estimator's probabilities with a column for each of the sorted ``labels``."""
    if hasattr(estimator, "predict_proba"):
        found = np.asarray(estimator.predict_proba(inputs), float)
    elif hasattr(estimator, "decision_function"):
        margins = estimator.decision_function(inputs)
        found = softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins)
    else:
        found = (estimator.predict(inputs)[:, None] == estimator.classes_).astype(float)
    order = np.asarray(getattr(estimator, "classes_", labels))
    if found.shape != (len(inputs), len(labels)) or set(order) != set(labels) or not (found >= 0).all():
        raise InputError(
            f"{type(estimator).__name__}.predict_proba must give a row of probabilities for each clip and a column for "
            f"each animal, in sorted order or that of its classes_. It gave shape {found.shape}."
        )
    return found[:, np.argsort(order)]


@dataclass
class OverWaveforms(Recipe):
    """Your own object with ``fit(waveforms, names)`` and ``predict_proba(waveforms)``, as a recipe.

    Waveforms are mono float32 arrays at ``rate``: by default the object's own ``rate``, or the lowest in training.
    With ``mixing`` it is also trained on the paper's stratified mixes.
    """

    estimator: Any
    rate: int | None = None
    mixing: bool = False
    name: str = ""
    seed: int = 0

    def __post_init__(self) -> None:
        self.name = self.name or type(self.estimator).__name__

    def fit(self, clips: Clips) -> Self:
        calls, self.classes_, _ = training_calls(clips)
        self.rate_ = self.rate or getattr(self.estimator, "rate", None) or min(sound.rate for sound in calls.sounds)
        if self.mixing:
            calls += stratified(calls, clips.training.background, np.random.default_rng(self.seed), MOST_MIXES)
        self.estimator_ = deepcopy(self.estimator)
        self.estimator_.fit(self._waveforms(calls.sounds), calls.names)
        return self

    def predict(self, sounds: Sequence[Sound]) -> Prediction:
        blocks = (self._waveforms(sounds[at : at + 256]) for at in range(0, len(sounds), 256))
        found = np.concatenate([_in_our_order(self.estimator_, block, self.classes_) for block in blocks])
        return Prediction((found + 1e-12) / (found + 1e-12).sum(axis=1, keepdims=True), found)

    def describe(self) -> str:
        return (
            f"{self.name} was trained on the waveforms at {self.rate_:,} Hz{', with stratified mixes' * self.mixing}."
        )

    def _waveforms(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        return list(each(lambda sound: sound.mono(self.rate_).copy(), sounds))


class OverFeatures(PaperRecipe):
    """Any scikit-learn classifier in place of the forest, over the features and mixing of a paper recipe."""

    def __init__(self, estimator: Any, features: str = "paper-improved", name: str = "", seed: int = 0) -> None:
        super().__init__(name or type(estimator).__name__, seed)
        self.estimator, self.features = estimator, features

    @property
    def configuration(self) -> Configuration:
        return CONFIGURATIONS[self.features]

    def state(self) -> Any:
        return Recipe.state(self)

    def _classifier(self) -> str:
        return self.name

    def _classify(self, features: np.ndarray, labels: np.ndarray) -> None:
        self.estimator_ = clone(self.estimator)
        unseeded = [
            key for key, value in self.estimator_.get_params().items() if key.endswith("random_state") and value is None
        ]
        self.estimator_.set_params(**dict.fromkeys(unseeded, self.seed)).fit(features, labels)

    def _votes(self, features: np.ndarray) -> np.ndarray:
        return _in_our_order(self.estimator_, features, np.arange(len(self.classes_) + self.background_class_))


def adapt(estimator: Any, seed: int) -> Recipe:
    """A bare estimator as a recipe: scikit-learn's own classifiers take our features, and anything else waveforms."""
    if not hasattr(estimator, "fit"):
        raise InputError(f"{estimator!r} is neither the name of a recipe nor an object with fit and predict_proba.")
    first = estimator.steps[0][1] if hasattr(estimator, "steps") else estimator
    if type(first).__module__.startswith("sklearn.") and type(first).__name__ != "FunctionTransformer":
        return OverFeatures(estimator, seed=seed)
    return OverWaveforms(estimator, seed=seed)
