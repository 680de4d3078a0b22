"""``aaii simulate``: write a synthetic data set."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from aaii.audio.write import write_audio
from aaii.data.simulation import Simulation, animals, scene
from aaii.data.table import write_table
from aaii.data.voices import SPECIES
from aaii.output import PathLike, check_folder, writing_folder
from aaii.parallel import cores
from aaii.workflows.sources import check_seed

_SCENE_S = 60.0
_COLUMNS = ["path", "individual", "kind", "split", "site", "date", "encounter", "call_type", "synthetic"]


def simulate(
    simulation: Simulation | None = None, *, out: PathLike, scenes: int = 0, channels: int = 2, jobs: int | None = None
) -> Path:
    """Write synthetic audio with a manifest, and return the manifest's path.

    With ``scenes``, the audio is that many one-minute recordings of the whole group, with overlapping calls; the last
    quarter of them are the test.
    """
    simulation = simulation or Simulation()
    simulation.check()
    check_seed(simulation.seed)
    check_folder(Path(out), ["manifest.csv", "simulation.json"])
    rate, tables = SPECIES[simulation.species].rate, []
    with cores(jobs), writing_folder(Path(out), "simulate") as folder:
        (folder / "audio").mkdir()
        for number in range(scenes):
            audio, calls = scene(simulation, number, _SCENE_S, channels)
            path = f"audio/scene_{number + 1:03}.wav"
            write_audio(folder / path, audio, rate, "PCM_16")
            split = "test" if number >= scenes - max(1, scenes // 4) else "train"
            tables.append(
                calls.assign(path=path, split=split, complete="yes", synthetic="yes").set_index("path").reset_index()
            )
        for clips in [] if scenes else animals(simulation):
            for path, sound in zip(clips.table.path, clips.sounds, strict=True):
                write_audio(folder / path, sound.channels(rate), rate, "PCM_16")
            tables.append(clips.table[_COLUMNS])
        write_table(pd.concat(tables), folder / "manifest.csv")
        (folder / "simulation.json").write_text(json.dumps({"synthetic": True} | asdict(simulation), indent=1))
    return Path(out) / "manifest.csv"
