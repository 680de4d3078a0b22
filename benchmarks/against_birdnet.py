"""`identify`, `scan` and `train` beside BirdNET 2.4, whole process. AAII_BIRDNET names its .tflite file."""

import os
import sys

import numpy as np
import pandas as pd
import soundfile
from harness import AAII, HERE, reference, row, timed, workspace

CLIPS, RATE = 3_600, 48_000


def write_inputs() -> None:
    """Three hours of ovenbird recordings as 3 s clips, and ten hours as 10-minute recordings."""
    clips, long = workspace("clips"), workspace("long")
    if len(list(clips.iterdir())) == CLIPS:
        return
    files = np.resize(pd.read_csv(reference("ovenbird/census.csv")).path.unique(), CLIPS // 3)
    for group, chosen in enumerate(files.reshape(-1, 60)):
        audio = [soundfile.read(reference("ovenbird") / file, dtype="float32")[0] for file in chosen]
        for at, samples in enumerate(audio):
            for part, start in enumerate((0, 3.5, 7)):
                soundfile.write(clips / f"{group}-{at}-{part}.wav", samples[round(start * RATE) :][: 3 * RATE], RATE)
        for repeat in range(3):
            soundfile.write(long / f"{group}-{repeat}.wav", np.concatenate(audio), RATE)


def main() -> None:
    write_inputs()
    out, peer = workspace("out"), [sys.executable, HERE / "birdnet_peer.py", os.environ["AAII_BIRDNET"]]
    training = timed([*AAII, "train", reference("ovenbird/later.csv"), "--out", out / "model"])
    row("job", "aaii", "BirdNET", "ratio")
    for job, folder, target in (("identify", workspace("clips"), "named.csv"), ("scan", workspace("long"), "scan")):
        theirs, ours = timed([*peer, folder]), timed([*AAII, job, out / "model", folder, "--out", out / target])
        row(job, ours, theirs, f"{theirs.seconds / ours.seconds:.1f}")
        if job == "identify":
            # 612 calls and three copies of each, at the rate just measured.
            needed = theirs.seconds / CLIPS * 612 * 4
            row("train", training, f"{needed:.1f} s", f"{needed / training.seconds:.1f}")
    row(
        "identify one clip",
        timed([*AAII, "identify", out / "model", workspace("clips") / "0-0-1.wav", "--out", out / "one.csv"]),
    )
    row("--help", timed([*AAII, "--help"]))


if __name__ == "__main__":
    main()
