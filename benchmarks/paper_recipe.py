"""`paper-improved` against the plain script, on the same work: train, then score calls, backgrounds and mixes.

usage: paper_recipe.py ovenbird|chiffchaff

`chiffchaff` is a SYNTHETIC stand-in: simulated audio under the names and lengths of the within-year lists (6 GB).
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import AAII, HERE, reference, row, timed, workspace

from aaii.audio.write import write_audio
from aaii.data.simulation import Simulation
from aaii.data.voices import Place, Species, place
from aaii.parallel import cores, each

SPECIES = Species(44_100, 4_800, 1, 0.13, 12, 3, 5.3)


def stand_in() -> Path:
    folder = workspace("chiffchaff")
    if (folder / "manifest.csv").exists():
        return folder / "manifest.csv"
    lengths = pd.read_csv(reference("stowell-lists/foreground-durations.csv")).groupby("wavfilename").seconds.first()
    parts = []
    for kind, short in (("foreground", "fg"), ("background", "bg")):
        for split, code in (("train", "trn"), ("test", "tst")):
            listed = pd.read_csv(reference(f"stowell-lists/csv/chiffchaff-withinyear-{short}-{code}.csv"), index_col=0)
            parts.append(
                pd.DataFrame(
                    {
                        "path": listed.index,
                        "individual": listed.fillna(0).idxmax(axis=1).to_numpy(),
                        "kind": kind,
                        "split": split,
                    }
                )
            )
    table = pd.concat(parts, ignore_index=True).assign(synthetic="yes")
    birds, population = pd.factorize(table.individual)[0], Simulation(voice=0.3)

    def write(at: int) -> None:
        rng = np.random.default_rng(at)
        home = Place.random(SPECIES, np.random.default_rng([1, birds[at]]) if rng.random() < 0.2 else rng)
        sound = home.ambience(round(lengths.get(table.path[at], rng.uniform(3, 7.7)) * SPECIES.rate), rng)
        if table.kind[at] == "foreground":
            place(sound, population.animal_voice(birds[at]).call(SPECIES, rng) * 10 ** rng.uniform(-0.1, 0.6), rng)
        write_audio(folder / table.path[at], 0.008 * sound, SPECIES.rate, "PCM_16")

    with cores(None):
        list(each(write, range(len(table))))
    table.to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def main(name: str) -> None:
    manifest = stand_in() if name == "chiffchaff" else reference("ovenbird/later.csv")
    with tempfile.TemporaryDirectory() as out:
        options = ["--recipe", "paper-improved", "--probe", "background", "--probe", "adversarial", "--stats", "none"]
        ours = timed([*AAII, "evaluate", manifest, *options, "--out", out])
        aucs = pd.read_csv(Path(out, "results.csv")).query("metric == 'auc'").set_index("test").value
    row("aaii", ours, *aucs[["foreground", "background", "adversarial"]])
    plain = timed([sys.executable, HERE / "plain_recipe.py", manifest])
    row("plain script", plain, *json.loads(plain.output.splitlines()[-1]).values())
    print(f"{plain.seconds / ours.seconds:.1f} times faster")


if __name__ == "__main__":
    main(sys.argv[1])
