"""Frame by frame results on fully annotated test recordings (Martin and others 2022, sections 2.7 and 3.4 to 3.6)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aaii.audio.read import Recording
from aaii.audio.sounds import Waveform
from aaii.parallel import each
from aaii.recipes.frames import LOW_THRESHOLD, Annotated, FrameRecipe, Frames, areas, clear_lead, runs, targets

_STRETCH_S = 60
_THRESHOLDS = np.linspace(0.01, 0.99, 99)


@dataclass(frozen=True)
class Excerpt:
    """Ten seconds of a test recording, with who was active, of which sex, and what the recipe said."""

    sound: Waveform
    active: np.ndarray
    sex: np.ndarray
    scores: Frames
    threshold: float


@dataclass(frozen=True)
class FrameResults:
    """``figures`` are keyed by test and metric, as in results.csv. The tables are those behind the paper's figures."""

    figures: dict[tuple[str, str], float]
    classes: np.ndarray
    curves: pd.DataFrame
    confusion: pd.DataFrame
    cleaning: pd.DataFrame
    excerpt: Excerpt


def score_frames(recipe: FrameRecipe, test: pd.DataFrame) -> FrameResults | None:
    """Run over every ``complete`` recording of the test rows in adjacent windows; None if there is none."""
    recordings = list(test[(test.complete != "").groupby(test.file).transform("all")].groupby("file"))
    if not recordings:
        return None
    sexes = [recipe.sexes_.get(name, "") for name in recipe.classes_]

    def listen(item: tuple[str, pd.DataFrame]) -> tuple[Frames, np.ndarray]:
        with Recording(item[0]) as recording:
            parts = [
                recipe.frames(audio, recording.rate, overlap=False) for _, audio in recording.windows(_STRETCH_S, 0)
            ]
        length = int(np.ceil(recording.seconds * recipe.frame_rate))
        scores = {task: np.concatenate([part[task] for part in parts]) for task in parts[0]}
        length = next((len(own) for task, own in scores.items() if task != "presence"), length)
        return scores, Annotated.of(item[1], recipe.classes_, recipe.frame_rate).active(0, length, len(sexes))

    heard = list(each(listen, recordings, "Frames"))
    truths = [targets(active, sexes, recipe.window_frames) for _, active in heard]
    scores, labels, weights = (
        {task: np.concatenate([part[task] for part in parts]) for task in heard[0][0]}
        for parts in ([own for own, _ in heard], *zip(*truths, strict=True))
    )
    figures, curves = {}, []
    for task in scores:
        figures[f"frames_{task}", "auroc"], figures[f"frames_{task}", "auprc"] = areas(
            scores[task], labels[task], weights[task]
        )
        curves.append(_curve(scores[task][weights[task]], labels[task][weights[task]]).assign(task=task))
    confusion, cleaning = pd.DataFrame(), []
    if "detection" in scores:
        for threshold in (LOW_THRESHOLD, recipe.threshold_):
            cleaning += _short_runs([own["detection"][:, 0] for own, _ in heard], labels["detection"][:, 0], threshold)
    if "identity" in scores and (single := (labels["identity"].sum(axis=1) == 1) & weights["identity"][:, 0]).any():
        said, truth = scores["identity"][single], labels["identity"][single].argmax(axis=1)
        right, clear = said.argmax(axis=1) == truth, clear_lead(said)
        confusion = pd.crosstab(recipe.classes_[truth], recipe.classes_[said.argmax(axis=1)]).reindex(
            columns=recipe.classes_, fill_value=0
        )
        figures |= {
            ("frames_identity", "accuracy"): float(right.mean()),
            ("frames_identity", "accuracy_with_clear_lead"): float(right[clear].mean()) if clear.any() else np.nan,
            ("frames_identity", "kept_with_clear_lead"): float(clear.mean()),
        }
        ordered = np.sort(said, axis=1)
        for lead in np.linspace(1, 10, 19):
            kept = ordered[:, -1] >= lead * ordered[:, -2]
            cleaning += [
                ("lead", lead, "accuracy", right[kept].mean() if kept.any() else np.nan),
                ("lead", lead, "frames kept", kept.mean()),
            ]
    steps = pd.DataFrame(cleaning, columns=["step", "setting", "measure", "value"])
    return FrameResults(
        figures,
        recipe.classes_,
        pd.concat(curves),
        confusion,
        steps,
        _excerpt(recipe, recordings[0][0], *heard[0], truths[0][0]["sex"]),
    )


def _curve(scores: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    kept, hits = (len(own) - np.searchsorted(np.sort(own), _THRESHOLDS) for own in (scores, scores[labels]))
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(
            {
                "threshold": _THRESHOLDS,
                "precision": hits / kept,
                "recall": hits / labels.sum(),
                "retained": kept / len(scores),
            }
        )


def _short_runs(
    detections: list[np.ndarray], labels: np.ndarray, threshold: float
) -> list[tuple[str, float, str, float]]:
    """Precision and recall at a threshold, as runs shorter than each length are dropped."""
    on = np.concatenate([np.r_[own >= threshold, False] for own in detections])
    hits = np.r_[0, np.insert(labels, np.cumsum([*map(len, detections)]), False).cumsum()]
    rows = []
    for shortest in range(1, 21):
        first, last = runs(on, shortest).T
        found = (hits[last] - hits[first]).sum()
        rows += [
            ("shortest", float(shortest), f"{name} at {threshold:.2f}", found / total if total else np.nan)
            for name, total in (("precision", (last - first).sum()), ("recall", hits[-1]))
        ]
    return rows


def _excerpt(recipe: FrameRecipe, file: str, scores: Frames, active: np.ndarray, sex: np.ndarray) -> Excerpt:
    size = recipe.window_frames
    busiest = int(np.logical_or.reduceat(active, np.arange(0, len(active), size)).sum(axis=1).argmax())
    with Recording(file) as recording:
        audio = recording.read(*(at * size * recording.rate // recipe.frame_rate for at in (busiest, busiest + 1)))
    shown = slice(busiest * size, (busiest + 1) * size)
    return Excerpt(
        Waveform(audio, recording.rate),
        active[shown],
        sex[shown],
        {task: own[shown] for task, own in scores.items() if task != "presence"},
        recipe.threshold_,
    )
