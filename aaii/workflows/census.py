"""``aaii census``: group unlabelled clips into individuals, and count them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from aaii import limits
from aaii.audio.sounds import Sound
from aaii.data.clips import encounters, label_by_place
from aaii.data.load import load, stream
from aaii.data.manifest import Manifest, Reading, read_inputs
from aaii.data.table import write_table
from aaii.errors import InputError, Problem
from aaii.evaluation.grouping import Grouping, group
from aaii.evaluation.pooling import deviates, pooled_p
from aaii.features.spectrogram import unit
from aaii.output import PathLike, check_file, writing_file
from aaii.parallel import cores
from aaii.recipes.gate import FALSE_ACCEPT, check_rate, decision_at
from aaii.recipes.interface import Prediction
from aaii.recipes.model import Model
from aaii.recipes.robust.space import VoiceSpace
from aaii.report.census import write_census_page
from aaii.words import counted
from aaii.workflows.identify import carried_columns
from aaii.workflows.sources import backgrounds_beside, check_seed, paths

_LEARNING_CALLS, _LEARNING_BACKGROUNDS, _CHECKED_BACKGROUNDS = 1_000, 300, 3_000
_FEWEST_CLIPS = 8
# A clip that is hardly nearer to its own group than to the next is left unassigned.
_SMALLEST_MARGIN = 0.05
# Backgrounds whose groups agree this well with their calls' groups (adjusted Rand index) show the place at work.
_PLACE_AGREEMENT = 0.2
_CALL_TYPES = (
    "Groups are kinds of sound. If these animals have several call types or songs, each will be split by type and the "
    "count will be too high: give one type at a time. Animals that sound alike are merged."
)


@dataclass(frozen=True)
class Census:
    """``count`` lies from ``fewest`` to ``most`` under a stricter and a laxer rule; that is not a confidence interval.

    ``place_agreement`` compares the groups with those of the backgrounds, and ``agreement`` with the ``individual``
    column, as adjusted Rand indices. Each is NaN if there is nothing to compare with.
    """

    table: pd.DataFrame = field(repr=False)
    count: int
    fewest: int
    most: int
    place_agreement: float
    agreement: float
    headline: str
    notes: list[str]
    skipped: list[Problem]


def census(
    inputs: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    model: Model | PathLike | None = None,
    false_accept: float = FALSE_ACCEPT,
    reading: Reading | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Census:
    """Give each foreground clip a ``cluster``, blank if unassigned. Beside ``out`` goes a page to check them on."""
    check_seed(seed)
    check_rate(false_accept)
    known = model if model is None or isinstance(model, Model) else Model.load(model)
    for path in [Path(out), Path(out).with_suffix(".html"), backgrounds_beside(Path(out))] if out else []:
        check_file(path, [model, *paths(inputs)])
    listed, rng = read_inputs(paths(inputs), reading), np.random.default_rng(seed)
    calls, backgrounds = (listed.where(listed.rows.kind == kind) for kind in ("foreground", "background"))
    if len(calls.rows) > limits.CENSUS_CLIPS:
        raise InputError(
            f"There are {len(calls.rows):,} clips, and the limit for a census is {limits.CENSUS_CLIPS:,}. "
            "Take a sample."
        )

    def sample(manifest: Manifest, most: int) -> Manifest:
        return replace(manifest.where(rng.permutation(len(manifest.rows)) < most), problems=[])

    with cores(jobs):
        (heard, faults), (quiet, _) = (
            load(sample(calls, _LEARNING_CALLS)),
            load(sample(backgrounds, _LEARNING_BACKGROUNDS)),
        )
        if len(heard) < _FEWEST_CLIPS:
            raise InputError(
                "\n".join(
                    [
                        *map(str, calls.problems + faults),
                        f"A census needs {_FEWEST_CLIPS} readable calls or more, and there are {len(heard)}.",
                    ]
                )
            )
        space = VoiceSpace.learn(heard, quiet, seed)

        def listen(sounds: list[Sound]) -> tuple[np.ndarray, Prediction | None]:
            return space(sounds), replace(known.recipe.predict(sounds), embeddings=None) if known else None

        order, blocks, skipped = stream(calls, listen, "Listening")
        calls, back = calls.where(calls.rows.index.isin(order)), np.argsort(order)
        points = np.concatenate([rows for rows, _ in blocks])[back]
        grouping, moment = _grouped(points, calls.rows, seed)
        labels, margin = grouping.labels[moment], grouping.margin[moment]
        lone = np.bincount(labels)[labels] == 1
        assigned = ~lone & (margin >= _SMALLEST_MARGIN)
        numbers = np.unique(labels[assigned], return_inverse=True)[1] + 1
        cluster = np.full(len(labels), "", object)
        cluster[assigned] = [f"group{number:0{len(str(numbers.max()))}}" for number in numbers]
        table = carried_columns(calls, ("cluster", "margin", *("best_match", "decision") * bool(known)), out).assign(
            cluster=cluster, margin=margin.round(3)
        )
        if known:
            table = table.join(
                _matches(
                    known,
                    Prediction.joined([answers for _, answers in blocks if answers])[back],
                    cluster,
                    moment,
                    false_accept,
                )
            )
        singly = np.where(assigned, labels, -1 - np.arange(len(labels)))
        place, faults = _place_agreement(
            space, sample(backgrounds, _CHECKED_BACKGROUNDS), calls.rows, points, labels, seed
        )
        count = int(numbers.max(initial=0))
        fewest, most = min(count, grouping.fewest), max(count, grouping.most)
        synthetic = bool((calls.rows.synthetic != "").any())
        headline = (
            f"{'SYNTHETIC DATA. ' * synthetic}{counted(count, 'individual')}, range {fewest} to {most}, in "
            f"{counted(len(table), 'clip')}; {(~assigned).sum():,} unassigned."
        )
        truth = calls.rows.individual.to_numpy(str)
        agreement = adjusted_rand_score(truth[truth != ""], singly[truth != ""]) if (truth != "").any() else np.nan
        notes = listed.notes + _cautions(count, place, calls.rows, singly) + (known.cautions() if known else [])
        if np.isfinite(agreement):
            notes.append(
                f"The column 'individual' played no part. It names {len(set(truth) - {''})} animals, and "
                f"agrees with the groups at an adjusted Rand index of {agreement:.3f}."
            )
        found = Census(table, count, fewest, most, place, agreement, headline, notes, skipped + faults)
        if out is not None:
            with writing_file(Path(out)) as partial:
                write_table(table, partial)
                if len(backgrounds.rows):
                    write_table(carried_columns(backgrounds, (), out), backgrounds_beside(partial))
                write_census_page(
                    partial.with_suffix(".html"),
                    calls,
                    table,
                    grouping.points[moment],
                    space.encoder.band,
                    headline,
                    notes,
                    found.skipped,
                    synthetic,
                )
    return found


def _grouped(points: np.ndarray, rows: pd.DataFrame, seed: int) -> tuple[Grouping, np.ndarray]:
    """The grouping of the encounters, and each row's encounter."""
    moment = encounters(rows)
    return group(
        pd.DataFrame(points).groupby(moment).mean().to_numpy(), seed, pooled=2 * moment.max() < len(moment)
    ), moment


def _matches(
    model: Model, prediction: Prediction, cluster: np.ndarray, moment: np.ndarray, false_accept: float
) -> pd.DataFrame:
    """Each group's likeliest known animal, decided on the pooled evidence of its encounters."""
    table = pd.DataFrame({"best_match": "", "decision": ""}, range(len(cluster)))
    for name in set(cluster) - {""}:
        own = prediction[cluster == name]
        best = int(own.probabilities.mean(axis=0).argmax())
        evidence = (
            pd.Series(deviates(model.gate.stranger_p(own.scores[:, best], own.detection)))
            .groupby(moment[cluster == name])
            .mean()
        )
        table.loc[cluster == name] = (
            model.animals[best],
            str(decision_at(pooled_p(evidence.mean(), np.array(len(evidence))), false_accept)),
        )
    return table


def _place_agreement(
    space: VoiceSpace, backgrounds: Manifest, calls: pd.DataFrame, points: np.ndarray, labels: np.ndarray, seed: int
) -> tuple[float, list[Problem]]:
    """How well backgrounds give the group of a call from their own encounter, recording or site.

    They are grouped afresh, and also put in the nearest group of calls. The better of the two counts.
    """
    order, blocks, faults = stream(backgrounds, space, "Backgrounds")
    rows = backgrounds.rows.loc[order]
    theirs = label_by_place(rows, calls, labels).astype(float)
    if theirs.count() < _FEWEST_CLIPS or theirs.nunique() < 2:
        return np.nan, faults
    silent = np.concatenate(blocks)
    grouping, moment = _grouped(silent, rows, seed)
    centres = unit(pd.DataFrame(points).groupby(labels).mean().to_numpy())
    ways = grouping.labels[moment], ((silent - silent.mean(axis=0)) @ centres.T).argmax(axis=1)
    return max(adjusted_rand_score(theirs.dropna(), way[theirs.notna()]) for way in ways), faults


def _cautions(count: int, place: float, calls: pd.DataFrame, labels: np.ndarray) -> list[str]:
    notes = [_CALL_TYPES]
    if count < 2:
        notes.append(
            "No distinct voices were found. That means one animal, or several that sound too alike to be counted."
        )
    if np.isnan(place):
        notes.append(
            "The check that groups are voices and not places was not run: it needs several groups, and "
            "backgrounds that share an encounter, recording or site with their calls."
        )
    elif place > _PLACE_AGREEMENT:
        notes.append(
            "The groups may be places or recorders, not voices: the backgrounds alone fall into the same "
            f"groups (adjusted Rand index {place:.2f})."
        )
    else:
        notes.append(
            f"The backgrounds alone do not fall into these groups (adjusted Rand index {place:.2f}), so no "
            "place effect was detected."
        )
    for column in ("call_type", "recorder", "site"):
        if count > 1 and calls[column].nunique() > 1:
            purity = calls.groupby([labels, column]).size().groupby(level=0).max().sum() / len(labels)
            if purity > 0.8 and purity > calls[column].value_counts(normalize=True).max() + 0.1:
                notes.append(
                    f"{purity:.0%} of clips have their group's commonest {column.replace('_', ' ')}, so the "
                    "groups cannot be told apart from it."
                )
    return notes
