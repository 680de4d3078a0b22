"""Accuracy on the real development sets with default settings, as the mean of three seeds.

usage: accuracy.py [closed] [open] [census] [enrol] [scan]
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import reference, row, workspace

import aaii

SEEDS = range(3)
SETS = [
    "ovenbird/one-song",
    "ovenbird/three-songs",
    "ovenbird/later",
    "zebra-finch/other-days",
    "zebra-finch/later-days",
]
ACCURACY = "balanced_accuracy"


def means(name: str, keys: list[tuple[str, str]], probes: list[str]) -> list[object]:
    runs = [
        aaii.evaluate(reference(f"{name}.csv"), recipes="robust", probes=probes, stats="none", seed=seed)
        for seed in SEEDS
    ]
    found = [
        np.mean([run.estimates["robust"][key].value for run in runs]) if key in runs[0].estimates["robust"] else "–"
        for key in keys
    ]
    return [name, *found, "; ".join(sorted({run.verdicts["robust"].outcome for run in runs}))]


def closed() -> None:
    keys = [(test, ACCURACY) for test in ("foreground", "other_date", "adversarial", "own_background")] + [
        ("background", "auc")
    ]
    row("set", *(" ".join(key) for key in keys), "verdicts")
    for name in SETS:
        row(*means(name, keys, ["background", "adversarial", "own_background", "own_noise", "transplant", "transfer"]))


def open_set() -> None:
    keys = [
        ("open_set", "named_at_promised_rate"), ("foreground", "accepted_and_right"), ("strangers", "accepted"),
        ("open_set", "equal_error_rate"), ("newcomers", "inherited_name"), ("background", "accepted"),
    ]  # fmt: skip
    row("set", *(" ".join(key) for key in keys), "verdicts")
    row(*means("ovenbird/strangers", keys, ["background", "adversarial"]))


def subset(source: str, name: str, query: str = "path != ''", drop: tuple[str, ...] = ()) -> os.PathLike[str]:
    table = pd.read_csv(reference(source), dtype=str).query(query).drop(columns=list(drop))
    table.assign(audio_root=reference(source).parent).to_csv(path := workspace("accuracy") / name, index=False)
    return path


def census() -> None:
    row("set", "adjusted Rand index", "counts", "ranges", "agreement with backgrounds")
    for name, manifest, seeds in (
        ("ovenbirds without encounter", subset("ovenbird/census.csv", "single.csv", drop=("encounter",)), SEEDS),
        ("ovenbirds with encounter", reference("ovenbird/census.csv"), SEEDS),
        ("zebra finches", reference("zebra-finch/other-days.csv"), [0]),
    ):
        runs = [aaii.census(manifest, seed=seed) for seed in seeds]
        ranges = [(run.fewest, run.most) for run in runs]
        row(
            name,
            np.mean([run.agreement for run in runs]),
            [run.count for run in runs],
            ranges,
            np.mean([run.place_agreement for run in runs]),
        )


def enrol() -> None:
    """Eleven birds trained and six enrolled, against all seventeen trained together."""
    from aaii.evaluation.probes import plan
    from aaii.evaluation.trials import Trial
    from aaii.parallel import cores
    from aaii.workflows.sources import Source

    source, scores, seconds = "ovenbird/three-songs.csv", {"retrained": [], "enrolled": []}, []
    with cores(None):
        design = plan(Source(reference(source)).load(0, False).clips, ["background", "adversarial"])
    for seed in SEEDS:
        late = [
            str(name) for name in np.random.default_rng(seed).choice(np.unique(design.training.names), 6, replace=False)
        ]
        old = aaii.train(subset(source, "old.csv", f"individual not in {late}"), seed=seed)
        began = time.perf_counter()
        grown = aaii.enrol(old, subset(source, "new.csv", f"individual in {late}"), seed=seed)
        seconds.append(time.perf_counter() - began)
        for name, model in (("retrained", aaii.train(reference(source), seed=seed)), ("enrolled", grown)):
            with cores(None):
                trials = {
                    test: Trial(clips.table, model.recipe.classes_, model.recipe.predict(clips.sounds))
                    for test, clips in design.tests.items()
                }
            scores[name].append(
                [
                    trial.answers.estimate("auc" if test == "background" else ACCURACY).value
                    for test, trial in trials.items()
                ]
            )
    row("model", *design.tests)
    for name, found in scores.items():
        row(name, *np.mean(found, axis=0))
    print(f"Enrolment took {np.mean(seconds):.1f} s")


def scan() -> None:
    """AAII_SCENES names a folder that holds the scenes in test/, each with its .tsv."""
    scenes = Path(os.environ["AAII_SCENES"]) / "test"
    events = aaii.scan(aaii.train(reference("ovenbird/later.csv")), scenes).events.assign(matched=False)
    named = []
    for path, found in events.groupby("path"):
        for song in pd.read_csv(path.removesuffix(".wav") + ".tsv", sep="\t").itertuples():
            overlap = (found.end.clip(upper=song.End) - found.start.clip(lower=song.Start)) / (
                found.end.clip(lower=song.End) - found.start.clip(upper=song.Start)
            )
            hit = overlap.max() >= 0.5
            events.loc[overlap.idxmax(), "matched"] |= hit
            named.append(found.best_match[overlap.idxmax()] == song.Source if hit else np.nan)
    row("songs", "found", "named right", "precision", "decided known")
    row(
        len(named),
        np.isfinite(named).mean(),
        np.nanmean(named),
        events.matched.mean(),
        (events.decision[events.matched] == "known").mean(),
    )
    events[~events.matched].to_csv(workspace("accuracy") / "false-alarms.csv")


if __name__ == "__main__":
    parts = {"closed": closed, "open": open_set, "census": census, "enrol": enrol, "scan": scan}
    for part in sys.argv[1:] or parts:
        parts[part]()
