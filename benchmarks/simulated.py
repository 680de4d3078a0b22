"""SYNTHETIC studies in which the truth is known.

usage: simulated.py [swap] [strangers] [census]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import row

import aaii
from aaii.data.simulation import Simulation, simulate_clips
from aaii.data.voices import SPECIES
from aaii.parallel import cores, each
from aaii.recipes.catalogue import Options, make
from aaii.workflows.identify import answer_columns


def swap() -> None:
    """Eight animals, each tested in its neighbour's territory, with that place's sounds, filter and reverberation."""
    row("species", "recipe", "named after the voice", "named after the territory")
    for species in SPECIES:
        clips = simulate_clips(
            Simulation(8, 24, species=species, voice=1, filtering=1, reverberation=1, swap=True, seed=5)
        )
        test = clips[clips.table.split == "test"].foreground
        for name in ("paper-basic", "robust"):
            recipe = make(name, Options()).fit(clips)
            named = recipe.predict(test.sounds).probabilities.argmax(axis=1)
            own = np.searchsorted(recipe.classes_, test.names)
            row(species, name, (named == own).mean(), (named == (own + 1) % 8).mean())


def one_population(seed: int) -> list[float]:
    """Twelve known owls. On each of three days six are there, and six new strangers call 40 times each."""
    clips = simulate_clips(Simulation(30, 40, species="owl", voice=1, seed=seed))
    number, turn = pd.factorize(clips.names)[0], clips.table.groupby(["individual", "kind"]).cumcount()
    training = clips[(number < 12) & (turn < 10)]
    model = aaii.Model.of(make("robust", Options(seed)).fit(training), training)
    day = np.where(number < 12, turn // 10 - 1, (number - 12) // 6)
    heard = (clips.table.kind == "foreground") & (day >= 0) & ((number >= 12) | ((number + day) % 2 == 0))
    table = answer_columns(model, model.recipe.predict(clips[heard].sounds), 0.1).assign(
        date=[f"2024-05-0{at + 1}" for at in day[heard]]
    )
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "named.csv"), index=False)
        captured = (
            aaii.history(Path(folder, "named.csv"))
            .table.set_index("individual")
            .reindex(model.animals)
            .eq("1")
            .to_numpy()
        )
    present = np.add.outer(np.arange(12), np.arange(3)) % 2 == 0
    known, stranger = (table.decision == "known").to_numpy(), number[heard] >= 12
    return [
        known[stranger].mean(),
        (known & (table.best_match == clips.names[heard]))[~stranger].mean(),
        captured[~present].mean(),
        captured[present].mean(),
    ]


def strangers() -> None:
    row(
        "strangers accepted",
        "known calls accepted and right",
        "absent animal-occasions captured",
        "present ones captured",
    )
    row(*np.mean(list(each(one_population, range(100, 116))), axis=0))


def census() -> None:
    row("animals", "count", "range", "adjusted Rand index")
    for animals in (1, 5, 30, 200):
        with tempfile.TemporaryDirectory() as folder:
            found = aaii.census(
                aaii.simulate(Simulation(animals, 12 if animals > 5 else 30, voice=1, place=0, seed=9), out=folder)
            )
        row(animals, found.count, f"{found.fewest} to {found.most}", found.agreement)


if __name__ == "__main__":
    parts = {"swap": swap, "strangers": strangers, "census": census}
    with cores(None):
        for part in sys.argv[1:] or parts:
            parts[part]()
