"""Rookognise, trained on the ovenbird train scenes and scored frame by frame on the test scenes.

usage: neural.py EPOCHS RECIPE...      (AAII_SCENES names a folder that holds train/ and test/)

Each training takes one core, so that two can run at once.
"""

import logging
import os
import sys
import time
from pathlib import Path

from harness import row, workspace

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


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("aaii").setLevel(logging.INFO)
    row("recipe", "best epoch", "minutes", *(" ".join(key) for key in FIGURES))
    for name in sys.argv[2:]:
        measure(name, int(sys.argv[1]))
