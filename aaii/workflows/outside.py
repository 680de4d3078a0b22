"""``aaii mix`` and ``aaii score``: the probes for a classifier that runs somewhere else."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from aaii.audio.write import write_audio
from aaii.data.manifest import Reading, read_manifest
from aaii.data.predictions import read_predictions
from aaii.data.table import write_table
from aaii.errors import InputError, Problem
from aaii.evaluation.probes import EARLIER_MIX, FILLED, NO_PREDICTIONS, PROBES, TEST_OF, Design, plan
from aaii.evaluation.signature import CALL_COLUMNS, COVER_COLUMNS
from aaii.evaluation.tables import CONTEXT, with_own_columns
from aaii.evaluation.trials import Outcome, Trial
from aaii.output import PathLike, check_folder, writing_folder
from aaii.parallel import cores, each
from aaii.recipes.gate import FALSE_ACCEPT
from aaii.recipes.interface import Prediction, softmax
from aaii.recipes.mixing import stratified
from aaii.recipes.paper import MOST_MIXES
from aaii.report.evaluation import FILES, Evaluation
from aaii.statistics.models import check_engine
from aaii.words import counted
from aaii.workflows.evaluate import conclude, publish
from aaii.workflows.sources import Loaded, Source, check_seed, load_checked, paths

_RETRAINING = ("site_signature", "shuffled_split")
_KEPT = ["individual", "kind", "split", "encounter", *CONTEXT, "synthetic"]
_BOXES = [*COVER_COLUMNS, *CALL_COLUMNS]


@dataclass(frozen=True)
class Mixes:
    """``table`` is the manifest that :func:`aaii.mix` wrote."""

    table: pd.DataFrame = field(repr=False)
    notes: list[str]
    skipped: list[Problem]


def mix(
    manifest: PathLike,
    *,
    out: PathLike,
    skip_bad: bool = False,
    reading: Reading | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Mixes:
    """Write the training sets, with stratified mixes, and every probe's test set as WAV files with a manifest."""
    check_seed(seed)
    check_folder(Path(out), ["manifest.csv"])
    with cores(jobs), writing_folder(Path(out), "mix") as folder:
        loaded = Source(Path(manifest), reading=reading).load(seed, skip_bad)
        design = plan(loaded.clips, set(PROBES) - set(_RETRAINING), seed)
        calls, backgrounds = design.training.training.foreground, design.training.training.background
        sets = {
            "foreground": calls,
            "background": backgrounds,
            "stratified": stratified(calls, backgrounds, np.random.default_rng(seed), MOST_MIXES),
        }
        named = [clips.assign(set=name, split="train") for name, clips in sets.items()]
        named += [clips.assign(set=name) for name, clips in design.tests.items()]
        everything = sum(named[1:], named[0])
        # Files are numbered in a random order, so that a name says nothing of the animal or the set.
        numbers = np.random.default_rng(seed).permutation(len(everything))
        files = [f"{split}/{number:07}.wav" for split, number in zip(everything.table.split, numbers, strict=True)]
        for split in ("train", "test"):
            (folder / split).mkdir()

        def write(at: int) -> None:
            sound = everything.sounds[at]
            write_audio(folder / files[at], sound.mono(sound.rate), sound.rate, "PCM_24")

        # In order of the manifest's rows, so that the probes made from one call share its analysis.
        list(each(write, list(np.argsort(everything.table.row.to_numpy(), kind="stable")), "Writing"))
        source = everything.table.reindex(columns=["set", *_KEPT, "donor", "origin", "path", "start", "end", *_BOXES])
        table = source.rename(columns={name: f"original_{name}" for name in ("path", "start", "end")}).astype(
            {"origin": "Int64"}
        )
        table.insert(0, "path", files)
        table = with_own_columns(table, everything.table.row, loaded.own_columns)
        write_table(table, folder / "manifest.csv")
    return Mixes(
        table,
        loaded.notes
        + design.notes
        + [f"{probe}: not written, since {why}." for probe, why in design.not_run.items() if probe not in _RETRAINING],
        loaded.skipped,
    )


def score(
    mixes: PathLike,
    predictions: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    stats: str = "auto",
    seed: int = 0,
    jobs: int | None = None,
) -> Evaluation:
    """The report of :func:`aaii.evaluate` on outside classifiers' predictions for the test rows of :func:`aaii.mix`."""
    check_seed(seed)
    check_engine(stats)
    path = Path(mixes) / "manifest.csv" if Path(mixes).is_dir() else Path(mixes)
    if out is not None:
        check_folder(Path(out), FILES)
    listed = read_manifest(path)
    if not {"set", "origin", "donor", "original_path"} <= set(listed.typed.columns):
        raise InputError(f"{path} was not written by `aaii mix`. Give the folder that it wrote.")
    listed = listed.where(listed.typed.set != "stratified")
    tables = {
        file.stem if len({other.stem for other in paths(predictions)}) == len(paths(predictions)) else str(file): file
        for file in paths(predictions)
    }
    with cores(jobs):
        clips = load_checked(listed, skip_bad=False).clips
        clips = clips.assign(
            set=listed.typed.set.to_numpy(),
            donor=listed.typed.donor.to_numpy(),
            **{
                name: pd.to_numeric(listed.typed[name]).to_numpy()
                for name in ("origin", *_BOXES)
                if name in listed.typed
            },
        )
        training, test = clips[clips.table.split == "train"], clips[clips.table.split == "test"]
        classes = np.unique(training.foreground.names)
        given = {name: read_predictions(file, list(test.table.path), classes) for name, file in tables.items()}
        answered = np.all([np.isfinite(scores).all(axis=1) for scores in given.values()], axis=0)
        chosen = {name: (test.table.set == name).to_numpy() for name in test.table.set.unique()}
        for name, rows in chosen.items():
            if not answered[rows].all() and (answered[rows].any() or name == "foreground"):
                raise InputError(
                    f"There is no prediction for {counted((~answered[rows]).sum(), 'clip')} of the set '{name}', "
                    f"such as {test.table.path[rows & ~answered].iloc[0]}."
                )
        chosen = {name: rows for name, rows in chosen.items() if answered[rows].all()}
        not_run = {probe: _why_not_run(probe, set(test.table.set)) for probe in PROBES if TEST_OF[probe] not in chosen}
        design = Design(training, {name: test[rows] for name, rows in chosen.items()}, not_run=not_run)
        outcomes = [
            Outcome(
                name,
                "An outside classifier, which aaii did not train.",
                {
                    test: Trial(design.tests[test].table, classes, _prediction(scores)[rows])
                    for test, rows in chosen.items()
                },
                ours=False,
            )
            for name, scores in given.items()
        ]
        loaded = Loaded(
            clips[clips.table.set.isin(["foreground", "background", "strangers"])],
            own_columns=listed.own_columns.drop(columns=["set", "origin", "donor", *_BOXES], errors="ignore"),
        )
        found = conclude(path.absolute().parent.name, loaded, design, outcomes, seed, FALSE_ACCEPT, stats)
        if out is not None:
            publish(
                Path(out),
                found,
                loaded,
                design,
                outcomes,
                {"false_accept": FALSE_ACCEPT, "stats": stats},
                [path, *tables.values()],
                seed,
            )
    return found


def _why_not_run(probe: str, written: set[str]) -> str:
    if probe in _RETRAINING:
        return "it needs the classifier trained again"
    if TEST_OF[probe] in written:
        return NO_PREDICTIONS
    if probe in ("transplant", "own_noise", "signature"):
        return FILLED if "transplant" in written else EARLIER_MIX
    return "the manifest had no test backgrounds for it"


def _prediction(scores: np.ndarray) -> Prediction:
    """Shares and percentages are scaled to sum to one, and any other scores are taken as logits."""
    if np.nanmin(scores) < 0 or np.nanmax(scores) > 100:
        return Prediction(softmax(scores), scores)
    return Prediction((scores + 1e-12) / (scores + 1e-12).sum(axis=1, keepdims=True), scores)
