"""Rookognise, trained on the ovenbird train scenes and scored frame by frame on the test scenes.

usage: neural.py EPOCHS RECIPE...
       neural.py scan

AAII_SCENES names a folder that holds train/ and test/. Each training takes one core, so that two can run at once.
`scan` times the rookognise-small that was last trained, on the test scenes repeated, with a sixth channel added.
"""

import logging
import os
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from harness import AAII, row, timed, workspace

import aaii
from aaii.evaluation.frames import score_frames
from aaii.parallel import cores
from aaii.workflows.sources import Source

FIGURES = [
    ("frames_detection", "auroc"),
    ("frames_identity", "accuracy"),
    ("frames_identity", "accuracy_with_clear_lead"),
    ("frames_identity", "auprc"),
    ("frames_presence", "auprc"),
]


def measure(recipe: str, epochs: int) -> None:
    folder = workspace("neural") / recipe
    for split in ("train", "test"):
        scenes = Path(os.environ["AAII_SCENES"]) / split
        aaii.prepare(scenes, out=folder / f"{split}.csv", complete=True, split=split, jobs=1)
    began = time.perf_counter()
    model = aaii.train(folder / "train.csv", out=folder / "model.aaii", recipe=recipe, epochs=epochs, jobs=1)
    minutes = round((time.perf_counter() - began) / 60)
    with cores(1):
        figures = score_frames(model.recipe, Source(folder / "test.csv").load(0, False).clips.table).figures
    row(recipe, f"{model.recipe.best_['epoch']} of {epochs}", minutes, *(figures[key] for key in FIGURES))


def scan() -> None:
    folder, scenes = workspace("neural"), sorted((Path(os.environ["AAII_SCENES"]) / "test").glob("*.wav"))
    audio = np.concatenate([soundfile.read(scene, dtype="int16")[0][:, [0, 1, 2, 3, 4, 0]] for scene in scenes])
    for minutes in (6, 60):
        with soundfile.SoundFile(folder / "long.wav", "w", 48_000, 6, format="RF64") as file:
            while left := minutes * 60 * 48_000 - file.tell():
                file.write(audio[:left])
        took = timed([*AAII, "scan", folder / "rookognise-small/model.aaii", file.name, "--out", folder / "scan"])
        row(f"{minutes} minutes", took, f"{60 * minutes / took.seconds:.0f} times real time")
    Path(file.name).unlink()


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("aaii").setLevel(logging.INFO)
    if sys.argv[1] == "scan":
        scan()
    else:
        row("recipe", "best epoch", "minutes", *(" ".join(key) for key in FIGURES))
        for name in sys.argv[2:]:
            measure(name, int(sys.argv[1]))
