"""Scores for each moment of a recording, which a recipe may offer besides its answers for whole clips."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aaii.audio.read import Channels
from aaii.errors import InputError
from aaii.recipes.interface import Call, Prediction, Recipe

SEXES = ("female", "male")
# Section 3.6 of Martin and others (2022).
LOW_THRESHOLD, FEWEST_FRAMES, LEAD = 0.05, 5, 2.0
_CLEARLY_HEARD = 0.5

# By task, (frames, outputs); for ``presence``, (10 s windows, animals).
Frames = dict[str, np.ndarray]


class FrameRecipe(Recipe):
    """A recipe that scores frames. ``threshold_`` is the detection score that did best on validation."""

    frame_rate: int
    window_frames: int
    threshold_: float
    sexes_: dict[str, str]

    @abstractmethod
    def frames(self, audio: Channels, rate: int, overlap: bool) -> Frames:
        """Each task's scores, from adjacent windows, or with ``overlap`` from the middles of overlapping ones."""

    def scan_margin(self) -> float:
        return 1.5

    def find(self, audio: Channels, rate: int, threshold: float | None) -> list[Call]:
        """Each run of detected frames is a call, or several where several animals are clearly heard in it."""
        scores = self.frames(audio, rate, overlap=True)
        if not {"detection", "identity"} <= scores.keys():
            raise InputError(f"{self.name} does not both detect and name calls. Train a multi-task network.")
        detection, identity, calls = scores["detection"][:, 0], scores["identity"], []
        for first, last in runs(detection >= (self.threshold_ if threshold is None else threshold)):
            strong = identity[first:last] > _CLEARLY_HEARD
            voices = [
                (first + runs(strong[:, animal], 2 * FEWEST_FRAMES), animal)
                for animal in np.flatnonzero(strong.any(axis=0))
            ]
            spans = [(found[0, 0], found[-1, 1], animal) for found, animal in voices if len(found)]
            for begin, end, animal in spans if len(spans) > 1 else [(first, last, None)]:
                mean = identity[begin:end].mean(axis=0).astype(float) + 1e-12
                if animal is not None:
                    mean[[other for _, _, other in spans if other != animal]] = 1e-12
                decision = "unknown" if mean.max() < LOW_THRESHOLD else "known" if clear_lead(mean) else "unsure"
                heard = np.diff(audio[:, begin * rate // self.frame_rate : end * rate // self.frame_rate])
                prediction = Prediction((mean / mean.sum())[None], mean[None], detection[None, begin:end].mean(axis=1))
                calls.append(
                    Call(
                        begin / self.frame_rate,
                        end / self.frame_rate,
                        1 + int(np.vecdot(heard, heard).argmax()),
                        prediction,
                        decision,
                    )
                )
        return calls


@dataclass(frozen=True)
class Annotated:
    """A recording's annotations in frames. ``animal`` is a column, or -1 for a caller who is not a known animal."""

    first: np.ndarray
    last: np.ndarray
    animal: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame, classes: np.ndarray, frame_rate: int) -> "Annotated":
        calls = table[table.kind == "foreground"]
        first, last = (np.round(calls[column].to_numpy(float) * frame_rate).astype(int) for column in ("start", "end"))
        return cls(
            first,
            np.maximum(last, first + 1),
            np.where(calls.caller == "certain", pd.Index(classes).get_indexer(calls.individual), -1),
        )

    def active(self, start: int, length: int, animals: int) -> np.ndarray:
        """Who calls in each frame, shape (length, animals + 1). The last column is for callers who are not known."""
        active = np.zeros((length, animals + 1), bool)
        for at in np.flatnonzero((self.first < start + length) & (self.last > start)):
            active[max(0, self.first[at] - start) : self.last[at] - start, self.animal[at]] = True
        return active


def targets(active: np.ndarray, sexes: Sequence[str], window: int) -> tuple[Frames, Frames]:
    """Each task's labels and weights. Calls of unknown or multiple callers count for detection only (section 2.5)."""
    known, unknown = active[:, :-1], active[:, -1:]
    sex = np.array([[given == name for name in SEXES] for given in sexes], bool)
    windows = np.logical_or.reduceat(active, np.arange(0, len(active), window))
    labels = {
        "detection": active.any(axis=1, keepdims=True),
        "sex": known @ sex,
        "presence": windows[:, :-1],
        "identity": known,
    }
    weights = {
        "detection": np.ones_like(unknown),
        "sex": ~(unknown | known[:, ~sex.any(axis=1)].any(axis=1, keepdims=True)),
        "presence": windows[:, :-1] | ~windows[:, -1:],  # an unknown caller could be any animal not otherwise heard
        "identity": ~unknown,
    }
    return labels, {task: np.broadcast_to(weight, labels[task].shape) for task, weight in weights.items()}


def areas(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """AUROC and AUPRC, averaged over the classes that are present (section 2.7); NaN if there is none."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    found = [
        (roc_auc_score(truth[used], score[used]), average_precision_score(truth[used], score[used]))
        for score, truth, used in zip(scores.T, labels.T, weights.T, strict=True)
        if 0 < truth[used].sum() < used.sum()
    ]
    return (
        (float(np.mean([area for area, _ in found])), float(np.mean([area for _, area in found])))
        if found
        else (np.nan, np.nan)
    )


def runs(on: ArrayLike, shortest: int = FEWEST_FRAMES) -> np.ndarray:
    """The first frame and one past the last of each run of at least ``shortest`` frames, shape (runs, 2)."""
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False)).reshape(-1, 2)
    return edges[edges[:, 1] - edges[:, 0] >= shortest]


def clear_lead(scores: np.ndarray) -> np.ndarray:
    """Whether the best animal scores at least twice the second."""
    ordered = np.sort(scores, axis=-1)
    return ordered[..., -1] >= LEAD * ordered[..., -2]
