"""``aaii identify``: name the caller of each clip."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from aaii.audio.sounds import Sound
from aaii.data.clips import encounters
from aaii.data.labels import write_labels
from aaii.data.load import stream
from aaii.data.manifest import Manifest, Reading, read_inputs
from aaii.data.table import apart_from, write_table
from aaii.errors import InputError, Problem
from aaii.evaluation.pooling import NEVER_IMPOSSIBLE, deviates, strongest_p
from aaii.journal import file_stamp
from aaii.output import PathLike, check_file, writing_file
from aaii.parallel import cores
from aaii.recipes.gate import FALSE_ACCEPT, check_rate
from aaii.recipes.interface import Prediction, softmax
from aaii.recipes.model import Model
from aaii.words import counted
from aaii.workflows.sources import paths

_ANSWERS = ("best_match", "score", "decision", "stranger_p", "probability", "calibrated")
_SITE_ERROR = 0.05
# A model's few held-out animals cannot vouch for a rarer error than this, nor one or two faint calls for a new owner.
_LEAST_SITE_ERROR, _FEWEST_ENCOUNTERS = 0.01, 3
# An animal whose calls have drifted falls between residents and strangers, and is not yet a new owner.
_LIKE_A_STRANGER = 0.25


@dataclass(frozen=True)
class Identification:
    """``table`` has a row for each clip; ``sites`` says for each site and year whether its owner is the same."""

    table: pd.DataFrame
    sites: pd.DataFrame = field(repr=False)
    notes: list[str]
    skipped: list[Problem]


@dataclass(frozen=True)
class ModelFile:
    """A model by its path, which each worker of a cluster reads once."""

    path: Path
    weights: PathLike | None

    def __call__(self) -> Model:
        return _load(self, tuple(file_stamp(self.path)) if self.path.is_file() else ())


@lru_cache(maxsize=1)
def _load(file: ModelFile, stamp: tuple) -> Model:
    return Model.load(file.path, file.weights)


def open_model(
    model: Model | PathLike, weights: PathLike | None, scheduler: str | None
) -> tuple[Model, Model | ModelFile]:
    """The model, and what to hand to workers."""
    if isinstance(model, Model):
        if scheduler:
            raise InputError("With a scheduler, give the model as a file that the workers can read.")
        return model, model
    loaded = Model.load(model, weights)
    return loaded, ModelFile(Path(model).absolute(), weights and Path(weights).absolute()) if scheduler else loaded


def identify(
    model: Model | PathLike,
    inputs: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    by: str = "clip",
    probabilities: bool = False,
    false_accept: float = FALSE_ACCEPT,
    review: bool = False,
    labels: bool = False,
    weights: PathLike | None = None,
    reading: Reading | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
) -> Identification:
    """Name each foreground clip of manifests, audio files or folders. An unreadable one is skipped and listed.

    Parameters
    ----------
    by
        ``clip``, or ``encounter`` to give all the clips of an encounter their pooled answer.
    false_accept
        The share of strangers' clips that may be decided ``known``.
    review
        Also write, beside ``out``, a page that sets doubtful clips beside the nearest reference calls.
    labels
        Also write, beside ``out``, a folder of Raven tables and Audacity labels.
    """
    check_rate(false_accept)
    if by not in ("clip", "encounter"):
        raise InputError(f"--by is '{by}'. Choose clip or encounter.")
    if (review or labels) and out is None:
        raise InputError("The review page and the labels are written beside the results, so give `out`.")
    trained, handle = open_model(model, weights, scheduler)
    manifest = read_inputs(paths(inputs), reading)
    manifest = manifest.where(manifest.rows.kind == "foreground")
    if by == "encounter" and (manifest.rows.encounter == "").all():
        raise InputError("--by encounter needs a manifest with an 'encounter' column.")
    target = Path(out or "identified.csv")
    beside = {
        "sites": target.with_name(f"{target.stem}-sites.csv"),
        "review": target.with_name(f"{target.stem}-review.html"),
    }
    for path in [target, beside["sites"], *[beside["review"]] * review] if out else []:
        check_file(path, [model, *paths(inputs)])
    with cores(jobs):
        order, blocks, skipped = stream(manifest, partial(_predict, handle), "Identifying", scheduler)
        if not order:
            raise InputError("\n".join([*map(str, skipped), "There is no foreground clip that could be read."]))
        rates, seconds = np.concatenate([facts for _, facts in blocks])[np.argsort(order)].T
        prediction = Prediction.joined([answers for answers, _ in blocks])[np.argsort(order)]
        manifest = manifest.where(manifest.rows.index.isin(order))
        pooled = _pool(prediction, encounters(manifest.rows)) if by == "encounter" else prediction
        table = pd.concat(
            [carried_columns(manifest, _ANSWERS, out), answer_columns(trained, pooled, false_accept, probabilities)],
            axis=1,
        )
        notes = manifest.notes + trained.cautions()
        if low := int((rates < trained.lowest_rate).sum()):
            notes.append(
                f"{counted(low, 'clip', 'has', 'have')} a lower sample rate than any in training "
                f"({trained.lowest_rate} Hz), and may lack part of the call."
            )
        found = Identification(table, _site_answers(trained, manifest.rows, prediction), notes, skipped)
        if out is not None:
            with writing_file(target) as partial_file:
                write_table(table, partial_file)
                if not found.sites.empty:
                    write_table(found.sites, partial_file.with_name(beside["sites"].name))
                if labels:
                    spans = (
                        manifest.rows[["file", "channel"]]
                        .reset_index(drop=True)
                        .assign(start=manifest.rows.start.fillna(0).to_numpy())
                    )
                    spans = spans.assign(end=(spans.start + seconds).round(6)).join(
                        table[["best_match", "score", "decision"]]
                    )
                    write_labels(
                        partial_file.with_name(f"{target.stem}-labels"),
                        spans,
                        dict(zip(spans.file, rates / 2, strict=True)),
                    )
                if review:
                    from aaii.report.review import write_review

                    write_review(partial_file.with_name(beside["review"].name), trained, manifest, table, pooled)
    return found


def carried_columns(manifest: Manifest, ours: Sequence[str], out: PathLike | None) -> pd.DataFrame:
    """The input's columns as typed, ``path`` first. One that has the name of an answer gains the prefix ``input_``.

    ``audio_root`` is added where the paths would not otherwise lead from the output's folder to the audio.
    """
    typed = apart_from(manifest.typed.reset_index(drop=True), ours)
    if out is not None:
        from aaii.data.locate import relative

        pairs = list(zip(manifest.rows.source, manifest.rows.audio_root, strict=True))
        roots = {
            (source, root): relative((Path(source).parent / root).resolve(), Path(out).parent)
            for source, root in set(pairs)
        }
        if set(roots.values()) != {"."} or "audio_root" in typed:
            typed["audio_root"] = [roots[pair] for pair in pairs]
    return typed[["path", *typed.columns.drop("path")]]


def answer_columns(
    model: Model, prediction: Prediction, false_accept: float, probabilities: bool = False
) -> pd.DataFrame:
    """The name, score and decision for each row of a prediction."""
    score = prediction.score
    table = pd.DataFrame(
        {
            "best_match": model.recipe.classes_[prediction.probabilities.argmax(axis=1)],
            "score": score.astype(float).round(5),
            "decision": model.gate.decide(score, prediction.detection, false_accept),
            "stranger_p": model.gate.stranger_p(score, prediction.detection).round(6),
            "probability": prediction.probabilities.max(axis=1).round(6),
            "calibrated": "yes" if model.recipe.calibrated else "no",
        }
    )
    if model.synthetic:
        table["synthetic_model"] = "yes"
    columns = [f"p_{name}" for name in model.animals]
    return table.join(pd.DataFrame(prediction.probabilities.round(8), columns=columns)) if probabilities else table


def _predict(model: Model | ModelFile, sounds: list[Sound]) -> tuple[Prediction, np.ndarray]:
    recipe = (model if isinstance(model, Model) else model()).recipe
    return replace(recipe.predict(sounds), embeddings=None), np.array(
        [(sound.rate, sound.channels(sound.rate).shape[1] / sound.rate) for sound in sounds]
    )


def _pool(prediction: Prediction, group: np.ndarray) -> Prediction:
    """Means within each group. Its clips are one sound heard again, so evidence is averaged, not multiplied."""

    def mean(values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).groupby(group).transform("mean").to_numpy().reshape(values.shape)

    detection = None if prediction.detection is None else mean(prediction.detection)
    return Prediction(
        softmax(mean(np.log(prediction.probabilities + NEVER_IMPOSSIBLE))), mean(prediction.scores), detection
    )


def _site_answers(model: Model, rows: pd.DataFrame, prediction: Prediction) -> pd.DataFrame:
    """For each site and year, and each animal trained on there: is it still the one calling?"""
    owners = {site.casefold(): names for site, names in model.owners.items()}
    best, moments, answers = prediction.probabilities.argmax(axis=1), encounters(rows), []
    heard = np.ones(len(rows), bool) if prediction.detection is None else prediction.detection >= 0.5
    for (site, year), here in sorted(rows.groupby([rows.site, rows.date.str[:4]]).indices.items()):
        columns = [model.animals.index(name) for name in owners.get(site.casefold(), [])]
        for column in columns:
            # Calls that go to another of the site's animals say nothing about this one.
            own = here[heard[here] & ((best[here] == column) | ~np.isin(best[here], columns))]
            count, errors = len(set(moments[own])), [np.nan, np.nan]
            if count:
                # Neighbours are heard here too, so the best encounters speak for the owner, and not the average.
                scores = pd.Series(prediction.scores[own, column]).groupby(moments[own]).mean().to_numpy()
                chances = strongest_p(deviates(model.gate.stranger_p(scores))), model.gate.resident_p(scores).max()
                errors = np.maximum(chances, _LEAST_SITE_ERROR).tolist()
            same = errors[0] <= _SITE_ERROR
            new = count >= _FEWEST_ENCOUNTERS and errors[1] <= _SITE_ERROR and errors[0] > _LIKE_A_STRANGER
            answer = "same animal" if same else "new owner" if new else "cannot tell"
            answers.append(
                (site, year, model.animals[column], count, answer, np.nan if same == new else errors[new], *errors)
            )
    names = ["site", "year", "owner", "encounters", "answer", "error_rate", "p_if_new_owner", "p_if_same_animal"]
    return pd.DataFrame(answers, columns=names).round(5)
