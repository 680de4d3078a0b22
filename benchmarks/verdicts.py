"""How often the verdict is right, in studies where it is known whether the voice or the place carries identity.

usage: verdicts.py [ROW...]      Any part of a row's name selects it, as in `owl` or `voice`.

The simulated rows are SYNTHETIC. The rows of real songs need AAII_MAKE_PLACES: see docs/benchmarks.md. Each study's
figures are kept in the workspace, so an interrupted run resumes; delete them after changing a recipe or a probe.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial

from harness import reference, row, workspace

from aaii.data.clips import Clips
from aaii.data.simulation import Simulation, simulate_clips
from aaii.evaluation.estimates import estimates
from aaii.evaluation.intervals import Estimate, Estimates
from aaii.evaluation.probes import plan
from aaii.evaluation.trials import run
from aaii.evaluation.verdict import CANNOT_TELL, CONFOUNDED, COULD_BE_PLACE, NOT_DETECTED, judge
from aaii.parallel import cores, each
from aaii.recipes.catalogue import Options, make
from aaii.workflows.sources import Source

STUDIES = 20
RECIPES = ("robust", "paper-improved")
PROBES = ("background", "adversarial", "own_background", "own_noise", "transplant", "transfer")
SPECIES = ("songbird", "owl", "mammal")
PATHS = {"filter": (1, 0), "echo": (0, 1), "both": (1, 1)}


def simulated_path(species: str, filtering: float, echo: float, seed: int) -> Clips:
    """8 to 12 animals with 24 calls and one voice, whose places differ only in what they do to a call."""
    return simulate_clips(
        Simulation(
            8 + seed % 5, 24, species=species, voice=0, place=0, filtering=filtering, reverberation=echo, seed=seed
        )
    )


def real_songs(filtering: int, echo: float, seed: int) -> Clips:
    """Ovenbird songs dealt at random to ten places, with filters of 3 to 8 dB and echoes up to 1.5 times the song."""
    settings = (3 + seed % 6) * filtering, 1.5 * echo or 0, seed
    folder = workspace("places") / "-".join(map(str, settings))
    if not (folder / "places.csv").exists():
        script = os.environ.get("AAII_MAKE_PLACES") or sys.exit("Set AAII_MAKE_PLACES to the script that makes them.")
        subprocess.run(
            [sys.executable, script, reference("ovenbird/census.csv"), folder, *map(str, settings)], check=True
        )
    return Source(folder / "places.csv").load(seed, False).clips


def sounds(seed: int) -> Clips:
    """The three species in turn, with one voice, and each place with its own noise and neighbours."""
    return simulate_clips(Simulation(8 + seed % 5, 24, species=SPECIES[seed % 3], voice=0, place=1, seed=seed))


def distances(seed: int) -> Clips:
    """The three species in turn, with one voice, arriving up to 18 dB louder or fainter in each place."""
    return simulate_clips(
        Simulation(8 + seed % 5, 24, species=SPECIES[seed % 3], voice=0, place=0, distance=2, seed=seed)
    )


def voices(species: str, seed: int) -> Clips:
    return simulate_clips(Simulation(12, 32, species=species, voice=1, place=0, seed=seed))


ROWS: dict[str, Callable[[int], Clips]] = {
    **{f"{species}-voice": partial(voices, species) for species in SPECIES[:2]},
    "sounds": sounds,
    **{
        f"{species}-{name}": partial(simulated_path, species, *path)
        for species in SPECIES
        for name, path in PATHS.items()
    },
    **{f"places-{name}": partial(real_songs, *path) for name, path in PATHS.items()},
    "distance": distances,
}


def study(name: str, seed: int) -> dict[str, Estimates]:
    """Each recipe's figures in one study."""
    file = workspace("verdicts") / f"{name}-{seed}.json"
    if not file.exists():
        design = plan(ROWS[name](seed), PROBES, seed)
        outcomes = run([partial(make, recipe, Options(seed)) for recipe in RECIPES], design)
        found = {outcome.recipe: list(estimates(outcome, design, seed, 0.1).items()) for outcome in outcomes}
        file.write_text(json.dumps(found))
    return {
        recipe: {tuple(key): Estimate(*numbers) for key, numbers in figures}
        for recipe, figures in json.loads(file.read_text()).items()
    }


def main(chosen: list[str]) -> None:
    outcomes = CONFOUNDED, COULD_BE_PLACE, CANNOT_TELL, NOT_DETECTED
    row("identity lies in", "recipe", "mean accuracy", "studies counted", *outcomes)
    for name in (name for name in ROWS if not chosen or any(part in name for part in chosen)):
        studies = list(each(partial(study, name), range(STUDIES)))
        for recipe in RECIPES:
            found = [own[recipe] for own in studies]
            accuracy = sum(own["foreground", "balanced_accuracy"].value for own in found) / STUDIES
            if name.endswith((*PATHS, "distance")):  # a path that the recipe did not learn leaves nothing to catch
                found = [
                    own
                    for own in found
                    if own["foreground", "balanced_accuracy"].value >= 2 * own["foreground", "chance"].value - 1e-9
                ]
            counts = Counter(judge(own, {}).outcome for own in found)
            row(name, recipe, accuracy, len(found), *(counts[outcome] for outcome in outcomes))


if __name__ == "__main__":
    with cores(None):
        main(sys.argv[1:])
