"""Every command and its Python function on SYNTHETIC inputs, small and ten times as large.

usage: interfaces.py [commands] [formats] [grid] [large]

The floor is the time that soundfile alone needs to decode the same files on one core, whole process.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from harness import AAII, row, timed, workspace

import aaii

DECODE = (
    "import sys, pathlib, soundfile; [0 for f in pathlib.Path(sys.argv[1]).iterdir() for _ in "
    "soundfile.blocks(f, 1 << 20, dtype='float32')]"
)


def simulated(name: str, scenes: int = 0, **settings: object) -> Path:
    folder = workspace(name)
    if not (folder / "manifest.csv").exists():
        aaii.simulate(aaii.Simulation(**{"voice": 1, "seed": 31} | settings), out=folder, scenes=scenes)
    return folder / "manifest.csv"


def both(size: str, name: str, arguments: list[object], floor: object = "", **options: object) -> None:
    """Time a command, and the function of the same name with the same arguments."""
    flags = [part for option, value in options.items() for part in (f"--{option}", value)]
    command = timed([*AAII, name, *arguments, *flags])
    given = {
        "recipes" if (option, name) == ("recipe", "evaluate") else option: str(value)
        for option, value in options.items()
    }
    function = timed(
        [
            sys.executable,
            "-c",
            f"import aaii; aaii.{name}(*{json.dumps([*map(str, arguments)])}, **{json.dumps(given)})",
        ]
    )
    row(name, size, command, function, floor)


def commands() -> None:
    row("command", "size", "command line", "Python", "decoding")
    for size, clips, scenes in (("128 calls", 16, 2), ("1,280 calls", 160, 20)):
        manifest, recordings, out = (
            simulated(f"clips-{clips}", animals=8, clips=clips),
            simulated(f"scenes-{scenes}", scenes, animals=8),
            workspace("out"),
        )
        floor, long_floor = (
            timed([sys.executable, "-c", DECODE, path.parent / "audio"]) for path in (manifest, recordings)
        )
        both(size, "check", [manifest], floor)
        both(size, "train", [manifest], floor, out=out / "model")
        both(size, "identify", [out / "model", manifest], floor, out=out / "named.csv")
        both(
            size,
            "enrol",
            [out / "model", simulated(f"more-{clips}", animals=2, clips=clips, seed=32)],
            out=out / "enrolled",
        )
        both(size, "history", [out / "named.csv"], out=out / "history.csv")
        both(size, "census", [manifest], floor, out=out / "census.csv")
        both(size, "evaluate", [manifest], floor, recipe="paper-basic", stats="python", out=out / "evaluation")
        both(size, "stats", [out / "evaluation"], stats="python", out=out / "stats")
        both(size, "study", ["phase-two", manifest], floor, stats="python", out=out / "study")
        both(size, "mix", [manifest], floor, out=out / "mixes")
        listed = pd.read_csv(out / "mixes/manifest.csv").query("split == 'test'")
        listed[["path"]].assign(best_match=np.roll(listed.individual, 1)).to_csv(out / "answers.csv", index=False)
        both(size, "score", [out / "mixes", out / "answers.csv"], stats="python", out=out / "score")
        both(
            f"{scenes} minutes",
            "prepare",
            [recordings.parent],
            long_floor,
            annotations=recordings,
            out=out / "prepared.csv",
        )
        both(f"{scenes} minutes", "scan", [out / "model", recordings.parent / "audio"], long_floor, out=out / "scan")


def formats() -> None:
    row("command", "input", "command line", "decoding")
    manifest, recordings, out = (
        simulated("clips-160", animals=8, clips=160),
        simulated("scenes-20", 20, animals=8),
        workspace("out"),
    )
    aaii.train(simulated("clips-16", animals=8, clips=16), out=out / "model")
    for suffix in ("wav", "flac", "mp3"):
        for name, source in (("identify", manifest), ("scan", recordings)):
            folder = workspace(f"{name}-{suffix}")
            for path in (source.parent / "audio").iterdir():
                if not (folder / f"{path.stem}.{suffix}").exists():
                    soundfile.write(folder / f"{path.stem}.{suffix}", *soundfile.read(path))
            ours = timed([*AAII, name, out / "model", folder, "--out", out / f"{name}-formats"])
            row(
                name,
                f"{len(list(folder.iterdir()))} {suffix} files",
                ours,
                timed([sys.executable, "-c", DECODE, folder]),
            )


def grid() -> None:
    """The eight configurations against the dearest alone."""
    study = [
        *AAII,
        "study",
        "phase-one",
        simulated("grid", animals=12, clips=40),
        "--stats",
        "none",
        "--out",
        workspace("out") / "grid",
    ]
    every, dearest = timed(study), timed([*study, "--recipe", "paper-learnt-aug-exbg"])
    row("grid", every, "dearest cell", dearest, f"{every.seconds / dearest.seconds:.2f}")


def large() -> None:
    manifest, out = simulated("large", animals=200, clips=100), workspace("out")
    table = pd.read_csv(manifest).drop(columns="split")
    table.to_csv(everything := manifest.with_name("all.csv"), index=False)
    row("train, 200 animals and 20,000 calls", timed([*AAII, "train", everything, "--out", out / "large"]))
    calls = table[table.kind == "foreground"].drop(columns="encounter")
    pd.concat([calls.assign(start=start) for start in (0, 0.05, 0.1)])[:50_000].to_csv(
        many := manifest.with_name("many.csv"), index=False
    )
    found = timed([*AAII, "census", many, "--out", out / "large.csv", "--quiet"])
    row(
        "census, 50,000 clips of those animals",
        found,
        next(line for line in found.output.splitlines() if ", range " in line),
    )
    aaii.train(simulated("clips-16", animals=8, clips=16), out=out / "model")
    minute, rate = soundfile.read(simulated("scenes-2", 2, animals=8).parent / "audio/scene_001.wav", dtype="int16")
    for hours in (1, 10):
        with soundfile.SoundFile(out / "long.wav", "w", rate, 1, format="RF64") as file:
            for _ in range(60 * hours):
                file.write(minute[:, 0])
        row(
            f"scan, one file of {hours} h",
            timed([*AAII, "scan", out / "model", out / "long.wav", "--out", out / "scan"]),
        )


if __name__ == "__main__":
    parts = {"commands": commands, "formats": formats, "grid": grid, "large": large}
    for part in sys.argv[1:] or parts:
        parts[part]()
