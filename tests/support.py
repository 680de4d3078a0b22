"""What several test files need."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import aaii
from aaii.data.load import measured
from aaii.data.simulation import simulate_clips
from aaii.data.voices import SPECIES

ROOT = Path(__file__).parent.parent
OWL_RATE = SPECIES["owl"].rate
VERDICT_PROBES = ["background", "adversarial", "own_background", "own_noise", "transplant", "transfer"]


def reference(name):
    if "AAII_REFERENCE_DATA" not in os.environ:
        pytest.skip("AAII_REFERENCE_DATA does not name the folder of real recordings")
    return Path(os.environ["AAII_REFERENCE_DATA"]).absolute() / name


def need_program(name):
    if shutil.which(name) is None:
        pytest.skip(f"{name} is not installed")


def owls(**settings):
    """Synthetic clips in memory. Owls are sampled at 8 kHz, which keeps the tests quick."""
    return measured(simulate_clips(aaii.Simulation(**{"species": "owl"} | settings)))


def write_study(folder, **settings):
    return aaii.simulate(aaii.Simulation(**{"species": "owl"} | settings), out=folder)


def read(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def rewritten(manifest, target, change=lambda table: table):
    """A changed copy of a manifest, anywhere."""
    table = read(manifest)
    change(table.assign(path=[str(manifest.parent / path) for path in table.path])).to_csv(target, index=False)
    return target


def noise(path, seconds=1.0, rate=8000, channels=1, seed=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    audio = np.random.default_rng(seed).normal(0, 0.05, (round(seconds * rate), channels))
    soundfile.write(path, audio, rate, **options)
    return audio


def long_recording(path, calls, seconds, channels=1, voice=1.5):
    """Synthetic owls calling at the times given, as pairs of seconds and animal number."""
    simulation, rng = aaii.Simulation(species="owl", voice=voice), np.random.default_rng(1)
    audio = rng.normal(0, 1, (round(seconds * OWL_RATE), channels))
    for start, animal in calls:
        call = simulation.animal_voice(animal).call(SPECIES["owl"], rng)
        audio[round(start * OWL_RATE) :][: len(call)] += 3 * call[:, None] * rng.uniform(0.6, 1, channels)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, 0.008 * audio, OWL_RATE)
    return path


def command(*arguments):
    return [sys.executable, "-P", "-m", "aaii", *map(str, arguments)]


def run(*arguments, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def accuracy(recipe, clips):
    return (recipe.classes_[recipe.predict(clips.sounds).probabilities.argmax(axis=1)] == clips.names).mean()
